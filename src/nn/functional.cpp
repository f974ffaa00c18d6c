// The layers and functions of layers.h that have no parameters.
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/pixel_shuffle.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_nearest2d.h>

#include "nn/layers.h"
#include "weights/onnx/operators.h"

namespace candor::nn {

Layer relu(const std::string& name) {
  return primitive(
      name, [=](const Tensor& input, const StepContext& context) { return ops::relu(context.at(name), input); },
      [](const onnx::Value& input) { return onnx::op("Relu", {input}); });
}

Layer max_pool(const std::string& name, const ops::Window& window, int64_t end_padding) {
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        return context.tap(name,
                           ops::max_pool(context.at(name), input, window, Shape(window.size.size(), end_padding)));
      },
      [=](const onnx::Value& input) {
        Shape pads = window.padding;
        for (const int64_t padding : window.padding) pads.push_back(padding + end_padding);
        return onnx::op("MaxPool", {input},
                        {{"kernel_shape", window.size}, {"strides", window.stride}, {"pads", pads}});
      });
}

Layer mean_pool(const std::string& name, const Shape& size) {
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        return context.tap(name, ops::mean_pool(context.at(name), input, {size, size, Shape(size.size(), 0)}));
      },
      [=](const onnx::Value& input) {
        return onnx::op("AveragePool", {input}, {{"kernel_shape", size}, {"strides", size}});
      });
}

Layer global_mean(const std::string& name) {
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        return context.tap(name, ops::global_mean(context.at(name), input));
      },
      [](const onnx::Value& input) { return onnx::flatten(onnx::op("GlobalAveragePool", {input}), 1); });
}

Value add(const Value& a, const Value& b) {
  if (a.is_symbolic()) return a.symbol() + b.symbol();
  return a.tensor().add(b.tensor());
}

Value add_in_place(const Value& a, const Value& b) {
  if (a.is_symbolic()) return add(a, b);
  return a.tensor().add_(b.tensor());
}

Value concatenate(const Values& maps) {
  if (maps.front().is_symbolic()) {
    onnx::Values symbols;
    for (const Value& map : maps) symbols.push_back(map.symbol());
    return onnx::concat(symbols, 1);
  }
  Tensors tensors;
  for (const Value& map : maps) tensors.push_back(map.tensor());
  return at::cat(tensors, 1);
}

Value subsample(const Value& map, const Shape& stride) {
  Value kept = map;
  for (int64_t axis = 2; const int64_t step : stride) {
    kept = kept.is_symbolic() ? Value(onnx::slice(kept.symbol(), axis, 0, onnx::kToEnd, step))
                              : Value(kept.tensor().slice(axis, 0, std::nullopt, step));
    ++axis;
  }
  return kept;
}

Value pad_channels(const Value& map, int64_t count) {
  if (map.is_symbolic()) return onnx::pad(map.symbol(), 1, {0}, {count});
  return at::constant_pad_nd(map.tensor().movedim(1, -1), {0, count}).movedim(-1, 1);
}

Value pad_to_multiple(const Value& map, int64_t multiple) {
  if (map.is_symbolic()) {
    const auto step = static_cast<double>(multiple);
    return onnx::pad_to(map.symbol(), 2, 2, (onnx::shape_of(map.symbol(), 2) + (step - 1)) / step * step);
  }
  const auto lack = [&](int64_t axis) { return (multiple - (map.tensor().size(axis) % multiple)) % multiple; };
  if (lack(2) + lack(3) == 0) return map;
  return at::constant_pad_nd(map.tensor(), {0, lack(3), 0, lack(2)});
}

Value crop_like(const Value& map, const Value& model) {
  if (map.is_symbolic()) return onnx::corner(map.symbol(), 2, 2, onnx::shape_of(model.symbol(), 2));
  return map.tensor().narrow(2, 0, model.tensor().size(2)).narrow(3, 0, model.tensor().size(3));
}

Value upsample(const Value& map, int64_t factor) {
  if (!map.is_symbolic())
    return at::upsample_nearest2d(map.tensor(), {map.tensor().size(2) * factor, map.tensor().size(3) * factor});
  const auto scale = static_cast<double>(factor);
  const onnx::Value scales = map.symbol().graph->constant(onnx::Element::Float32, {4}, {1, 1, scale, scale});
  return onnx::op("Resize", {map.symbol(), {}, scales}, {{"mode", "nearest"}});
}

Value resize_by(const Value& map, int64_t numerator, int64_t denominator) {
  if (numerator == denominator) return map;
  if (!map.is_symbolic()) {
    const auto side = [&](int64_t axis) { return map.tensor().size(axis) * numerator / denominator; };
    return at::upsample_bilinear2d(map.tensor(), {side(2), side(3)}, /*align_corners=*/false);
  }
  const onnx::Value sides = shape_of(map.symbol(), 2) * static_cast<double>(numerator);
  const onnx::Value size = onnx::concat({shape_of(map.symbol(), 0, 2), sides / static_cast<double>(denominator)}, 0);
  return onnx::op("Resize", {map.symbol(), {}, {}, size}, {{"mode", "linear"}});
}

Value pixel_shuffle(const Value& map, int64_t factor) {
  if (!map.is_symbolic()) return at::pixel_shuffle(map.tensor(), factor);
  return onnx::op("DepthToSpace", {map.symbol()}, {{"blocksize", factor}, {"mode", "CRD"}});
}

}  // namespace candor::nn
