#include "recipes/caffe/data/transform.h"

#include <fmt/format.h>

#include <algorithm>

#include "diag/phrases.h"
#include "media/decoded_image.h"
#include "weights/caffe_files.h"

namespace candor::caffe {

Transform transform_from(const Fields& fields, bool is_training) {
  if (fields.has("mean_file") && fields.has("mean_value"))
    fields.refuse("mean_value", "both mean_file and mean_value are given", "keep one");
  return {.scale = fields.number("scale", 1),
          .mirrors = fields.is_on("mirror"),
          .crop = fields.integer("crop_size", 0),
          .is_training = is_training,
          .mean_values = fields.numbers("mean_value"),
          .origin = fields.origin()};
}

Array read_mean(const Path& path) {
  Array mean = weights::read_binaryproto(path);
  if (mean.shape.size() > 3 && mean.shape[0] == 1) mean.shape.erase(mean.shape.begin());
  if (mean.shape.size() == 4 && mean.shape[1] == 1) mean.shape.erase(mean.shape.begin() + 1);
  if (mean.shape.size() == 3 || mean.shape.size() == 4) return mean;
  throw Fault({.code = Code::ShapeMismatch,
               .where = {.file = path.string()},
               .message = fmt::format("the mean in '{}' is {}, which is no picture or clip", path.string(),
                                      shape_text(mean.shape)),
               .fix = "name the .binaryproto that compute_image_mean wrote"});
}

std::string Transform::description() const {
  return fmt::format("{} {} {}", crop, mean_values.size(), mean ? shape_text(mean->shape) : "");
}

Shape Transform::shape_after(const Shape& raw) const {
  const auto refuse = [&](const std::string& other, std::string fix) {
    throw Fault({.code = Code::ShapeMismatch,
                 .message = fmt::format("the sample is {}, and {}", shape_text(raw), other),
                 .fix = std::move(fix)});
  };
  const size_t rows = raw.size() - 2;
  if (mean && mean->shape != raw && mean->shape != Shape{raw[0], raw[rows], raw[rows + 1]})
    refuse("the mean is " + shape_text(mean->shape), "compute the mean at the samples' size, or use mean_value");
  if (mean_values.size() > 1 && std::ssize(mean_values) != raw[0])
    refuse(fmt::format("there are {} of mean_value", mean_values.size()), "give one, or one for each channel");
  if (crop > std::min(raw[rows], raw[rows + 1]))
    refuse(fmt::format("crop_size is {}", crop), "crop less, or resize the samples");
  Shape shape = raw;
  if (crop > 0) shape[rows] = shape[rows + 1] = crop;
  return shape;
}

Array Transform::apply(const Array& raw, Rng rng) const {
  Array result{shape_after(raw.shape)};
  result.values.resize(count_of(result.shape));
  const size_t rows = raw.shape.size() - 2;
  const int64_t height = raw.shape[rows];
  const int64_t width = raw.shape[rows + 1];
  const int64_t new_height = result.shape[rows];
  const int64_t new_width = result.shape[rows + 1];
  const int64_t top = is_training ? rng.below(height - new_height + 1) : (height - new_height) / 2;
  const int64_t left = is_training ? rng.below(width - new_width + 1) : (width - new_width) / 2;
  const bool flips = mirrors && rng.coin();
  const int64_t length = rows == 2 ? raw.shape[1] : 1;
  const auto factor = static_cast<float>(scale);

  float* out = result.values.data();
  std::vector<float> flat_mean(new_width);
  for (int64_t plane = 0; plane < raw.shape[0] * length; ++plane) {
    const int64_t channel = plane / length;
    if (!mean_values.empty())
      std::ranges::fill(flat_mean, static_cast<float>(mean_values[mean_values.size() > 1 ? channel : 0]));
    const int64_t mean_plane = mean && mean->shape.size() == 4 ? plane : channel;
    for (int64_t y = top; y < top + new_height; ++y, out += new_width) {
      const float* in = &raw.values[(((plane * height) + y) * width) + left];
      const float* means = mean ? &mean->values[(((mean_plane * height) + y) * width) + left] : flat_mean.data();
      for (int64_t x = 0; x < new_width; ++x) out[x] = (in[x] - means[x]) * factor;
      if (flips) std::reverse(out, out + new_width);
    }
  }
  return result;
}

void put_frame(const media::ImageView& picture, int64_t frame, Array& clip) {
  const auto height = static_cast<int>(clip.shape[clip.shape.size() - 2]);
  const auto width = static_cast<int>(clip.shape.back());
  if (picture.height != height || picture.width != width) {
    put_frame(media::resized_linearly(picture, width, height).view(), frame, clip);
    return;
  }
  clip.values.resize(count_of(clip.shape));
  const int64_t channels = clip.shape[0];
  const int64_t step = picture.channels;
  for (int64_t channel = 0; channel < channels; ++channel) {
    float* out = &clip.values[(channel * (std::ssize(clip.values) / channels)) + (frame * height * width)];
    for (int y = 0; y < height; ++y, out += width) {
      const uint8_t* in = picture.pixels + (y * picture.row_bytes);
      if (channels == step) {
        const int64_t stored =
            channel == 3 ? channel : std::min<int64_t>(channels, 3) - 1 - channel;  // BGR, then alpha
        for (int64_t x = 0; x < width; ++x) out[x] = in[(x * step) + stored];
      } else {  // OpenCV's grey
        for (int64_t x = 0; x < width; ++x, in += step)
          out[x] = static_cast<float>(((in[0] * 4899) + (in[1] * 9617) + (in[2] * 1868) + 8192) >> 14);
      }
    }
  }
}

}  // namespace candor::caffe
