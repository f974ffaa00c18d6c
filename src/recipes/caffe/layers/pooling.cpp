#include "recipes/caffe/layers/pooling.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <cmath>
#include <limits>

#include "ops/random.h"
#include "recipes/caffe/layers/registry.h"
#include "recipes/caffe/layers/windows.h"

namespace candor::caffe {
namespace {

Layer make_pooling(const LayerSpec& spec) {
  spec.require_axes(0, 3);
  const Fields param = spec.fields.message("pooling_param");
  const Shape map = part_of(spec.bottoms[0], 2);
  const Pooling pooling(read_pooling_window(spec), map, param.text("round_mode") != "FLOOR");
  require_output(spec, param, pooling.window, map, pooling.output);
  const std::string method = param.text("pool", "MAX");
  for (size_t axis = 0; axis < map.size(); ++axis) {
    const ops::Window& window = pooling.window;
    if (window.padding[axis] >= window.size[axis])
      param.refuse("pad", "the pad is as large as the kernel", "make it smaller");
    if (!pooling.has_empty_window(axis)) continue;
    spec.findings.add(
        {.code = Code::ShapeMismatch,
         .where = param.origin("stride"),
         .message = fmt::format("the last window starts beyond the map, and pools nothing: {}", spec.describe(0)),
         .cause = "Caffe rounds the number of windows up, and the stride is longer than the kernel",
         .fix = "add round_mode: FLOOR",
         .severity = Severity::Warning});
    break;
  }
  if (spec.top_count > 1 && method != "MAX")
    spec.fields.refuse("top", "only MAX pooling has a second top", "remove it");
  return {std::vector(spec.top_count, joined(part_of(spec.bottoms[0], 0, 2), pooling.output)),
          [=, tops = spec.top_count, is_training = spec.is_training](const Pass& pass) {
            Tensors results = {pooling.apply(pass, pass.in[0], method, is_training)};
            if (tops > 1) results.push_back(pooling.places_of_largest(pass.in[0]));
            return results;
          }};
}

Layer make_spp(const LayerSpec& spec) {
  spec.require_axes(0, 3);
  const Fields param = spec.fields.message("spp_param");
  const std::vector<Pooling> levels = pyramid_of(spec, param);
  int64_t values = 0;
  for (const Pooling& level : levels) values += spec.bottoms[0][1] * count_of(level.output);
  const Shape shape =
      levels.size() == 1 ? joined(part_of(spec.bottoms[0], 0, 2), levels[0].output) : Shape{spec.bottoms[0][0], values};
  return {{shape}, [=, method = param.text("pool", "MAX"), is_training = spec.is_training](const Pass& pass) {
            Tensors parts;
            for (const Pooling& level : levels)
              parts.push_back(level.apply(pass, pass.in[0], method, is_training).flatten(1));
            return Tensors{at::cat(parts, 1).view(shape)};
          }};
}

}  // namespace

std::vector<Pooling> pyramid_of(const LayerSpec& spec, const Fields& param) {
  const Shape map = part_of(spec.bottoms[0], 2);
  const int64_t height = param.positive("pyramid_height");
  std::vector<Pooling> levels;
  for (int64_t bins = 1; std::ssize(levels) < height; bins *= 2) {
    ops::Window window;
    for (const int64_t length : map) {
      const int64_t size = window.size.emplace_back((length + bins - 1) / bins);
      if (window.padding.emplace_back(((size * bins) - length + 1) / 2) >= size)
        spec.refuse_shape(0, fmt::format("which Caffe's pyramid can't cut into {} bins", bins),
                          "lower pyramid_height, or use a larger input");
    }
    window.stride = window.size;
    levels.emplace_back(window, map);
  }
  return levels;
}

Pooling::Pooling(ops::Window pooled_window, Shape map_shape, bool rounds_up)
    : window(std::move(pooled_window)), map(std::move(map_shape)) {
  const bool is_padded = std::ranges::max(window.padding) > 0;
  for (size_t axis = 0; axis < map.size(); ++axis) {
    const double strides = static_cast<double>(map[axis] + (2 * window.padding[axis]) - window.size[axis]) /
                           static_cast<double>(window.stride[axis]);
    const auto last = static_cast<int64_t>(rounds_up ? std::ceil(strides) : std::floor(strides));
    output.push_back(is_padded && last * window.stride[axis] >= map[axis] + window.padding[axis] ? last : last + 1);
  }
}

Shape Pooling::overhang() const {
  Shape beyond;
  for (size_t axis = 0; axis < map.size(); ++axis)
    beyond.push_back(std::max<int64_t>(
        ((output[axis] - 1) * window.stride[axis]) + window.size[axis] - map[axis] - (2 * window.padding[axis]), 0));
  return beyond;
}

Tensor Pooling::padded(const Tensor& input, double value) const {
  Shape after = overhang();
  for (size_t axis = 0; axis < map.size(); ++axis) after[axis] += window.padding[axis];
  return std::ranges::max(joined(after, window.padding)) == 0 ? input
                                                              : ops::pad_ends(input, window.padding, after, value);
}

// Returns the values in each window, stacked on a new last axis.
Tensor Pooling::taps(const Tensor& input, double padding) const {
  Tensors seen;
  bare_window().for_each_tap(padded(input, padding), [&](int64_t, const Tensor& view) { seen.push_back(view); });
  return at::stack(seen, -1);
}

// Caffe divides by the size of the part of the window that lies on the input or its padding.
Tensor Pooling::mean(const Pass& pass, const Tensor& input) const {
  Tensor means = ops::mean_pool(pass.site(), input, window, overhang());
  for (size_t axis = 0; axis < map.size(); ++axis) {
    const int64_t room = map[axis] + (2 * window.padding[axis]);
    if (((output[axis] - 1) * window.stride[axis]) + window.size[axis] <= room) continue;
    const Tensor counted =
        (room - (at::arange(output[axis], at::dtype(at::kFloat).device(input.device())) * window.stride[axis]))
            .clamp(1, window.size[axis]);
    means = means * (window.size[axis] / counted).view(joined({-1}, Shape(map.size() - axis - 1, 1)));
  }
  return means;
}

Tensor Pooling::apply(const Pass& pass, const Tensor& input, const std::string& method, bool is_training) const {
  if (method == "AVE") return mean(pass, input);
  if (method == "MAX") {
    // Caffe fills a window that lies wholly beyond the map with the lowest float, where ops would give -inf.
    bool is_on_map = true;
    for (size_t axis = 0; axis < map.size(); ++axis) is_on_map = is_on_map && !has_empty_window(axis);
    if (is_on_map) return ops::max_pool(pass.site(), input, window, overhang());
    return ops::max_pool(pass.site(), padded(input, kBelowAll), bare_window());
  }
  const Tensor values = taps(input.to(at::kFloat), 0);
  if (!is_training) return values.square().sum(-1) / (values.sum(-1) + std::numeric_limits<float>::min());
  const Tensor sums = values.detach().cumsum(-1);
  const Tensor total = sums.select(-1, -1);
  const Tensor drawn = (1 - ops::random_uniform(total.sizes().vec(), pass.rng_for(total), input.device())) * total;
  return values.gather(-1, sums.ge(drawn.unsqueeze(-1)).to(at::kByte).argmax(-1, true)).squeeze(-1);
}

Tensor Pooling::places_of_largest(const Tensor& input) const {
  const Tensor places = at::arange(count_of(map), input.options().dtype(at::kFloat)).view(map).expand_as(input);
  return taps(places, -1).gather(-1, taps(input.detach(), kBelowAll).argmax(-1, true)).squeeze(-1);
}

std::vector<LayerType> pooling_layers() {
  return {
      {"NdPooling", make_pooling, {}, {1, 2}, kAnyPrecision},
      {"Pooling", make_pooling, {}, {1, 2}, kAnyPrecision},
      {"SPP", make_spp},
  };
}

}  // namespace candor::caffe
