// Layers that slide a window over a feature map, or pool its regions.
#include <limits>

#include "recipes/caffe/layers/pooling.h"
#include "recipes/caffe/layers/windows.h"
#include "recipes/caffe/onnx/translation.h"
#include "weights/onnx/regions.h"

namespace candor::caffe {
namespace {

// Stacks the slices of `padded` that the window's taps read on a new axis, in row-major order.
onnx::Value stacked_taps(const onnx::Value& padded, const ops::Window& window, int64_t new_axis) {
  onnx::Values taps = {padded};
  for (int64_t axis = 0; axis < std::ssize(window.size); ++axis) {
    for (const onnx::Value& tap : std::exchange(taps, {})) {
      std::ranges::copy(taps_along(tap, axis + 2, window.size[axis], window.stride[axis], window.dilations()[axis]),
                        std::back_inserter(taps));
    }
  }
  for (onnx::Value& tap : taps) tap = unsqueeze(tap, {new_axis});
  return concat(taps, new_axis);
}

// Calls `apply` on each bottom as [N, C, ...]: the axes before the channels all count as the batch.
onnx::Values on_each_map(const Translation& t,
                         const std::function<onnx::Value(const onnx::Value&, const ops::Window&)>& apply) {
  const Fields param = t.param("convolution_param");
  const int64_t axis = t.spec.axis(param, "axis", 1);
  const ops::Window window = read_dilated_window(t.spec, param, part_of(t.spec.bottoms[0], axis + 1));
  onnx::Values tops;
  for (const onnx::Value& x : t.in) {
    const onnx::Value y =
        apply(axis == 1 ? x : reshape(x, onnx::Values{t.graph.integers({-1}), shape_of(x, axis)}), window);
    tops.push_back(axis == 1 ? y : reshape(y, onnx::Values{shape_of(x, 0, axis), shape_of(y, 1)}));
  }
  return tops;
}

onnx::Values convolution_nodes(const Translation& t) {
  return on_each_map(t, [&](const onnx::Value& map, const ops::Window& given) {
    const bool is_flat = given.size.empty();  // ONNX needs at least one spatial axis
    const ops::Window window = is_flat ? ops::Window{{1}, {1}, {0}} : given;
    onnx::Values inputs = {is_flat ? unsqueeze(map, {2}) : map, t.blob(0, is_flat ? 1 : 0)};
    if (t.blobs.size() > 1) inputs.push_back(t.blob(1));
    const onnx::Value result = op(t.spec.type == "Deconvolution" ? "ConvTranspose" : "Conv", inputs,
                                  {{"kernel_shape", window.size},
                                   {"strides", window.stride},
                                   {"pads", joined(window.padding, window.padding)},
                                   {"dilations", window.dilations()},
                                   {"group", t.param("convolution_param").positive("group", 1)}});
    return is_flat ? squeeze(result, 2) : result;
  });
}

onnx::Values im2col_nodes(const Translation& t) {
  return on_each_map(t, [&](const onnx::Value& map, const ops::Window& window) {
    const onnx::Value taps = stacked_taps(pad(map, 2, window.padding, window.padding), window, 2);
    return reshape(taps, onnx::Values{t.graph.integers({0, -1}), shape_of(taps, 3)});
  });
}

// Returns the end padding with which ONNX's rounding down gives Caffe's output size, for any input size. Caffe rounds
// up, but with padding no window may start beyond the input.
Shape padding_at_ends(const ops::Window& window, bool rounds_up) {
  const bool is_padded = std::ranges::max(window.padding) > 0;
  Shape after = window.padding;
  for (size_t axis = 0; rounds_up && axis < after.size(); ++axis) {
    after[axis] += window.stride[axis] - 1;
    if (is_padded) after[axis] = std::min(after[axis], window.size[axis] - 1);
  }
  return after;
}

// ONNX Runtime pools over at most three axes, and rejects a window that lies wholly on padding.
bool suits_own_pooling(const ops::Window& window, const Shape& after) {
  return after.size() <= 3 && std::ranges::equal(after, window.size, std::less());
}

// `kind` is "Sum" or "Max".
onnx::Value pooled_axis_by_axis(const char* kind, onnx::Value padded, const ops::Window& window) {
  for (int64_t axis = 0; axis < std::ssize(window.size); ++axis)
    padded = op(kind, taps_along(padded, axis + 2, window.size[axis], window.stride[axis]));
  return padded;
}

onnx::Value pooled_by(const Translation& t, const std::string& method, const ops::Window& window, bool rounds_up) {
  const onnx::Value& x = t.in[0];
  if (method == "AVE") return pooled_means(x, window, rounds_up);
  const Shape after = padding_at_ends(window, rounds_up);
  if (method == "MAX") {
    if (!suits_own_pooling(window, after))
      return pooled_axis_by_axis("Max", pad(x, 2, window.padding, after, kBelowAll), window);
    return op("MaxPool", t.in,
              {{"kernel_shape", window.size}, {"strides", window.stride}, {"pads", joined(window.padding, after)}});
  }
  if (t.spec.is_training) t.refuse("its `phase: TRAIN` makes it draw random numbers", "remove that field");
  const onnx::Value padded = pad(x, 2, window.padding, after);
  const onnx::Value squares = pooled_axis_by_axis("Sum", padded * padded, window);
  return squares / (pooled_axis_by_axis("Sum", padded, window) + std::numeric_limits<float>::min());
}

onnx::Value places_of_largest(const onnx::Value& x, const ops::Window& window, const Shape& after) {
  const onnx::Value sides = shape_of(x, 2);
  const onnx::Value numbers =
      reshape(cast(range(reduce("Prod", sides, {0})), onnx::Element::Float32), onnx::Values{sides});
  const onnx::Value places = pad(onnx::op("Expand", {numbers, shape_of(x)}), 2, window.padding, after, -1);
  const onnx::Value values = stacked_taps(pad(x, 2, window.padding, after, kBelowAll), window, 0);
  const onnx::Value best = x.graph->apply("ArgMax", {values}, {onnx::Element::Int64}).front();
  return squeeze(onnx::op("GatherElements", {stacked_taps(places, window, 0), best}), 0);
}

bool pools_whole_map(const LayerSpec& spec) {
  const Fields param = spec.fields.message("pooling_param");
  return param.is_on("global_pooling") && param.text("pool") != "STOCHASTIC" && spec.top_count == 1 &&
         std::ranges::max(read_pooling_window(spec).padding) == 0;
}

onnx::Values pooling_nodes(const Translation& t) {
  const Fields param = t.param("pooling_param");
  const std::string method = param.text("pool", "MAX");
  if (pools_whole_map(t.spec))
    return {reduce(method == "MAX" ? "Max" : "Mean", t.in[0], onnx::axes_from(2, t.rank()), true)};
  const ops::Window window = read_pooling_window(t.spec);
  const bool rounds_up = param.text("round_mode") != "FLOOR";
  onnx::Values tops = {pooled_by(t, method, window, rounds_up)};
  if (t.spec.top_count > 1) tops.push_back(places_of_largest(t.in[0], window, padding_at_ends(window, rounds_up)));
  return tops;
}

onnx::Values spp_nodes(const Translation& t) {
  const Fields param = t.param("spp_param");
  onnx::Values levels;
  for (const Pooling& level : pyramid_of(t.spec, param))
    levels.push_back(pooled_by(t, param.text("pool", "MAX"), level.window, true));
  if (levels.size() == 1) return levels;
  for (onnx::Value& level : levels) level = flatten(level, 1);
  return {concat(levels, 1)};
}

onnx::Values psroi_pooling_nodes(const Translation& t) {
  const Shape& top = t.layer.tops[0];
  return {position_sensitive_means(t.in[0], flatten(t.in[1], 1), top[1], top[2],
                                   t.param("psroi_pooling_param").number("spatial_scale", 1))};
}

onnx::Values roi_pooling_nodes(const Translation& t) {
  const Shape& top = t.layer.tops[0];
  return {largest_in_bins(t.in[0], flatten(t.in[1], 1), top[2], top[3],
                          t.param("roi_pooling_param").number("spatial_scale", 1))};
}

}  // namespace

onnx::Values taps_along(const onnx::Value& x, int64_t axis, int64_t size, int64_t stride, int64_t dilation) {
  onnx::Values taps;
  for (int64_t tap = 0; tap < size; ++tap)
    taps.push_back(
        slice(x, axis, tap * dilation, tap + 1 == size ? onnx::kToEnd : (tap + 1 - size) * dilation, stride));
  return taps;
}

// Caffe's padding counts in the average, but the overhang beyond it does not.
onnx::Value pooled_means(const onnx::Value& x, const ops::Window& window, bool rounds_up) {
  const Shape after = padding_at_ends(window, rounds_up);
  const Shape none(after.size(), 0);
  Shape overhang;
  std::ranges::transform(after, window.padding, std::back_inserter(overhang), std::minus());
  const onnx::Value padded = pad(x, 2, window.padding, window.padding);
  if (suits_own_pooling(window, after)) {
    return onnx::op("AveragePool", {padded},
                    {{"kernel_shape", window.size}, {"strides", window.stride}, {"pads", joined(none, overhang)}});
  }
  const auto sums = [&](const onnx::Value& map) {
    return pooled_axis_by_axis("Sum", pad(map, 2, none, overhang), window);
  };
  const onnx::Value counts = sums(unsqueeze(filled(shape_of(padded, 2), 1), {0, 1}));
  return sums(padded) / maximum(counts, 1);
}

bool is_made_for_its_size(const LayerSpec& spec) {
  const bool is_pooling = spec.type == "Pooling" || spec.type == "NdPooling";
  return spec.type == "SPP" ||
         (is_pooling && spec.fields.message("pooling_param").is_on("global_pooling") && !pools_whole_map(spec));
}

Translators window_translators() {
  return {
      {"Convolution", convolution_nodes},    {"Deconvolution", convolution_nodes}, {"Im2col", im2col_nodes},
      {"NdConvolution", convolution_nodes},  {"NdPooling", pooling_nodes},         {"Pooling", pooling_nodes},
      {"PSROIPooling", psroi_pooling_nodes}, {"ROIPooling", roi_pooling_nodes},    {"SPP", spp_nodes},
  };
}

}  // namespace candor::caffe
