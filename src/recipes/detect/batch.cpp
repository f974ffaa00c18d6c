#include "recipes/detect/batch.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <bit>

#include "media/photo.h"
#include "recipes/detect/anchors.h"
#include "recipes/detect/regions.h"
#include "recipes/detect/samples/inspect.h"

namespace candor::detect {
namespace {

Tensor pixels_of(const Sample& sample, const Frame& frame, const Spec& spec, bool mirrors) {
  require_as_inspected(sample);
  const media::Photo photo = media::read_photo(sample.image, 3);
  if (Size{photo.image.picture().width, photo.image.picture().height} != sample.size)
    throw media::fault_at(Code::SampleChanged, {sample.image}, "has changed its size since it was checked", "",
                          "run the command again");
  const media::Image resized = media::resized_linearly(photo.image.picture(), frame.size.width, frame.size.height);
  const media::Picture picture = resized.picture();
  const auto [mean, gain] = PixelScale::of(spec);
  std::array<std::array<float, 256>, 3> values{};
  for (size_t c = 0; c < 3; ++c) {
    for (int level = 0; level < 256; ++level) values[c][level] = (static_cast<float>(level) - mean[c]) * gain[c];
  }
  Tensor pixels = at::empty({frame.canvas.height, frame.canvas.width, 3}, at::kFloat);
  float* out = pixels.data_ptr<float>();
  for (int64_t y = 0; y < picture.height; ++y) {
    const uint8_t* in = picture.pixels + (y * picture.row_bytes) + (mirrors ? 3 * (picture.width - 1) : 0);
    for (int64_t x = 0; x < picture.width; ++x, in += mirrors ? -3 : 3) {
      *out++ = values[0][in[0]];
      *out++ = values[1][in[1]];
      *out++ = values[2][in[2]];
    }
    out = std::fill_n(out, 3 * (frame.canvas.width - picture.width), 0.0F);
  }
  std::fill(out, pixels.data_ptr<float>() + pixels.numel(), 0.0F);
  return pixels;
}

Tensor objects_tensor(std::span<const Object> objects, int64_t rows) {
  Tensor table = at::full({rows, 6}, NAN, at::kFloat);
  for (auto* out = table.data_ptr<float>(); const auto& object : objects) {
    for (const double value : {object.box.x1, object.box.y1, object.box.x2, object.box.y2})
      *out++ = static_cast<float>(value);
    *out++ = static_cast<float>(object.label);
    *out++ = static_cast<float>(object.kind);
  }
  return table;
}

Tensor anchors_tensor(std::span<const AnchorTarget> targets, int64_t rows) {
  Tensor table = at::zeros({rows, 8}, at::kFloat);
  table.select(1, 3).fill_(-1);
  for (auto* out = table.data_ptr<float>(); const AnchorTarget& target : targets) {
    for (const int64_t value : {target.row, target.column, target.anchor}) *out++ = static_cast<float>(value);
    *out++ = target.is_object ? 1 : 0;
    for (const double delta : target.deltas) *out++ = static_cast<float>(delta);
  }
  return table;
}

}  // namespace

// Caffe's first layer is turned round when it is read, so its mean is in RGB order too.
PixelScale PixelScale::of(const Spec& spec) {
  if (spec.pixels) {
    PixelScale scale;
    for (size_t channel = 0; channel < 3; ++channel) {
      scale.mean[channel] = static_cast<float>(spec.pixels->mean[channel]);
      scale.gain[channel] = static_cast<float>(1 / spec.pixels->deviation[channel]);
    }
    return scale;
  }
  if (spec.is_caffe) return {{122.7717F, 115.9465F, 102.9801F}, {1, 1, 1}};
  return {{123.675F, 116.28F, 103.53F}, {1 / 58.395F, 1 / 57.12F, 1 / 57.375F}};
}

Capacity Capacity::of(const Samples& samples) {
  size_t objects = 32;
  size_t proposals = 0;
  for (const Sample& sample : samples) {
    objects = std::max(objects, sample.objects.size());
    proposals = std::max(proposals, sample.proposals.size() / 4);
  }
  return {static_cast<int64_t>(std::bit_ceil(objects)), static_cast<int64_t>((proposals + 99) / 100 * 100)};
}

Tensors load_sample(const Sample& sample, const Spec& spec, int64_t scale, bool mirrors, Capacity capacity, Rng rng) {
  const Frame frame = Frame::of(sample.size, scale, spec);
  const auto place = [&](const Box& box) { return frame.place(mirrors ? box.mirrored(sample.size.width) : box); };
  std::vector<Object> objects = sample.objects;
  for (Object& object : objects) object.box = place(object.box);
  std::vector<Box> given = sample.proposed_boxes();
  for (Box& box : given) box = place(box);
  const auto anchors = spec.has_rpn ? sample_anchors(objects, frame.size, spec, rng) : std::vector<AnchorTarget>();
  const std::vector<double> sides = {1.0 * frame.size.width, 1.0 * frame.size.height, frame.zoom};
  return {pixels_of(sample, frame, spec, mirrors), at::tensor(sides, at::kDouble),
          objects_tensor(objects, capacity.objects), anchors_tensor(anchors, spec.anchors.count),
          padded_boxes(given, capacity.proposals)};
}

Tensors collate_samples(const std::vector<Tensors>& samples) {
  Shape canvas = {std::ssize(samples), 0, 0, 3};
  for (const Tensors& sample : samples) {
    for (const int axis : {0, 1}) canvas[axis + 1] = std::max(canvas[axis + 1], sample[kPixels].size(axis));
  }
  Tensors batch = {samples.size() == 1 ? samples[0][kPixels].unsqueeze(0) : at::empty(canvas, at::kFloat)};
  for (int64_t i = 0; samples.size() > 1 && i < std::ssize(samples); ++i) {
    const Tensor& pixels = samples[i][kPixels];
    if (pixels.sizes() != batch[kPixels][i].sizes()) batch[kPixels][i].zero_();
    batch[kPixels][i].narrow(0, 0, pixels.size(0)).narrow(1, 0, pixels.size(1)).copy_(pixels);
  }
  for (const Part part : {kFrame, kObjects, kAnchors, kGiven}) {
    Tensors parts;
    for (const Tensors& sample : samples) parts.push_back(sample[part]);
    batch.push_back(at::stack(parts));
  }
  return batch;
}

Frame frame_from(const Tensor& frame) {
  const auto* values = frame.const_data_ptr<double>();
  return {{static_cast<int>(values[0]), static_cast<int>(values[1])}, values[2]};
}

std::vector<Object> objects_from(const Tensor& objects) {
  std::vector<Object> found;
  const auto rows = objects.accessor<float, 2>();
  for (const Box& box : boxes_from(objects)) {
    const auto row = rows[std::ssize(found)];
    found.push_back({box, static_cast<Object::Kind>(static_cast<int>(row[5])), static_cast<int>(row[4])});
  }
  return found;
}

}  // namespace candor::detect
