#include "recipes/caffe/layers/windows.h"

namespace candor::caffe {
namespace {

// Reads one length for each spatial axis. `stem` is "kernel", "stride" or "pad".
Shape read_lengths(const LayerSpec& spec, const Fields& param, const std::string& stem, size_t axes,
                   std::optional<int64_t> fallback) {
  const std::string listed = stem == "kernel" ? "kernel_size" : stem;
  // video-caffe's Nd layers read only the *_shape fields, and the other layers only the repeated fields.
  const bool has_lists = param.has("kernel_size") || param.has("kernel_h") || param.has("kernel_w");
  const bool by_shape = param.has("kernel_shape") && (spec.type.starts_with("Nd") || !has_lists);
  const bool by_sides = !by_shape && (param.has(stem + "_h") || param.has(stem + "_w"));
  const std::string name = by_shape ? stem + "_shape" : by_sides ? stem + "_h" : listed;
  Shape lengths = by_shape ? param.message(name).integers("dim") : param.integers(listed);
  if (by_sides) {
    if (!lengths.empty())
      param.refuse(listed, fmt::format("{} is given beside {}_h or {}_w", listed, stem, stem), "keep one of the two");
    for (const char* side : {"_h", "_w"})
      lengths.push_back(stem == "pad" ? param.integer(stem + side, 0) : param.positive(stem + side));
  }
  if (lengths.empty() && !fallback && axes > 0) param.refuse(name, "the kernel has no size", "add kernel_size");
  if (lengths.empty() || (lengths.size() == 1 && !by_shape))
    lengths.assign(axes, lengths.empty() ? fallback.value_or(1) : lengths[0]);
  if (lengths.size() != axes) {
    throw Fault({.code = Code::ShapeMismatch,
                 .where = param.origin(name),
                 .message = fmt::format("{} gives {} lengths, and the map has {} axes: {}", name, lengths.size(), axes,
                                        spec.describe(0)),
                 .fix = "give one length for each axis after the channels"});
  }
  const int64_t least = stem == "pad" ? 0 : 1;
  if (std::ranges::any_of(lengths, [&](int64_t length) { return length < least; }))
    param.refuse(name, fmt::format("{} is {}", name, shape_text(lengths)),
                 fmt::format("make each length {} or more", least));
  return lengths;
}

// If `size` is given, it replaces the kernel's fields.
ops::Window read_window(const LayerSpec& spec, const Fields& param, const Shape& map,
                        const std::optional<Shape>& size = {}) {
  return {size ? *size : read_lengths(spec, param, "kernel", map.size(), {}),
          read_lengths(spec, param, "stride", map.size(), 1), read_lengths(spec, param, "pad", map.size(), 0)};
}

}  // namespace

ops::Window read_pooling_window(const LayerSpec& spec) {
  const Fields param = spec.fields.message("pooling_param");
  const Shape map = part_of(spec.bottoms[0], 2);
  return read_window(spec, param, map, param.is_on("global_pooling") ? std::optional(map) : std::nullopt);
}

ops::Window read_dilated_window(const LayerSpec& spec, const Fields& param, const Shape& map) {
  ops::Window window = read_window(spec, param, map);
  if (!spec.type.starts_with("Nd")) window.dilation = param.integers("dilation");
  if (window.dilation.size() == 1) window.dilation.assign(window.size.size(), param.positive("dilation"));
  if (!window.dilation.empty() &&
      (window.dilation.size() != window.size.size() || std::ranges::min(window.dilation) < 1))
    param.refuse("dilation", fmt::format("dilation is {}, and {}", shape_text(window.dilation), spec.describe(0)),
                 "give one positive value, or one for each axis");
  return window;
}

void require_output(const LayerSpec& spec, const Fields& param, const ops::Window& window, const Shape& map,
                    const Shape& output) {
  if (std::ranges::all_of(output, [](int64_t length) { return length > 0; })) return;
  const bool is_padded = std::ranges::max(window.padding) > 0;
  const bool is_dilated = std::ranges::max(window.dilations()) > 1;
  throw Fault({.code = Code::InputTooSmall,
               .where = param.origin(param.has("kernel_shape") ? "kernel_shape"
                                     : param.has("kernel_h")   ? "kernel_h"
                                                               : "kernel_size"),
               .message = fmt::format("a kernel of {}{}{} leaves nothing of a map of {}", shape_text(window.size),
                                      is_dilated ? ", dilated by " + shape_text(window.dilation) + "," : "",
                                      is_padded ? " with a pad of " + shape_text(window.padding) : "", shape_text(map)),
               .fix = "use a smaller kernel or a larger input, or shrink the map less before it",
               .related = {{spec.bottom_names[0].origin, spec.describe(0)}}});
}

}  // namespace candor::caffe
