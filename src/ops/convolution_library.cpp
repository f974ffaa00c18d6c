#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/zeros_like.h>

#include "ops/convolution_passes.h"

namespace candor::ops {
namespace {

// Trims a convolution's kernel to the taps that reach the input. On an axis with a single output position, the other
// taps see only padding. In the last stage of a 3D ResNet they are two thirds of the weights.
class LiveTaps {
 public:
  LiveTaps(const Window& window, at::IntArrayRef input) : live_(window), first_(window.size.size(), 0) {
    const Shape positions = window.positions(input);
    for (size_t axis = 0; axis < positions.size(); ++axis) {
      const int64_t length = input[axis + 2];
      if (positions[axis] > 1 || window.span(axis) > window.size[axis] ||
          window.padding[axis] + length > window.size[axis])
        continue;
      first_[axis] = window.padding[axis];
      live_.size[axis] = length;
      live_.padding[axis] = 0;
    }
  }

  [[nodiscard]] const Window& window() const { return live_; }

  [[nodiscard]] Tensor of(Tensor weight) const {
    for (size_t axis = 0; axis < first_.size(); ++axis) {
      weight = weight.narrow(static_cast<int64_t>(axis) + 2, first_[axis], live_.size[axis]);
    }
    return weight;
  }

 private:
  Window live_;
  Shape first_;
};

constexpr int64_t kMostLibraryAxes = 5;

// Whether this is a strided 1x1 convolution on the CPU, which is run with stride 1 on a subsampled input instead. With
// few channels, oneDNN's own subsampling writes past its buffer, and verification might not notice that.
bool skips_positions(const Window& window, const Tensor& input) {
  const auto all_are = [](const Shape& values, int64_t value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  return input.is_cpu() && all_are(window.size, 1) && all_are(window.padding, 0) && !all_are(window.stride, 1);
}

Tensor positions_seen(const Window& window, Tensor map) {
  for (int64_t axis = 2; const int64_t stride : window.stride) map = map.slice(axis++, 0, std::nullopt, stride);
  return map;
}

ConvolutionGeometry without_stride(ConvolutionGeometry geometry) {
  std::ranges::fill(geometry.window.stride, 1);
  return geometry;
}

Tensor library_forward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight) {
  if (input.dim() == 2 && geometry.groups == 1) return input.mm(weight.t());
  if (input.dim() == 2 || input.dim() > kMostLibraryAxes) return kPlainConvolution.forward(geometry, input, weight);
  const LiveTaps taps(geometry.window, input.sizes());
  const Window& window = taps.window();
  if (skips_positions(window, input)) {
    return library_forward(without_stride({window, geometry.groups}),
                           positions_seen(window, input).clone(layout_for_rank(input.dim())), taps.of(weight));
  }
  const size_t axes = window.size.size();
  return at::convolution(input, channels_last(taps.of(weight)), {}, window.stride, window.padding, window.dilations(),
                         false, Shape(axes, 0), geometry.groups);
}

std::array<Tensor, 2> live_backward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                                    const Tensor& output_gradient, std::array<bool, 2> wanted) {
  const Window& window = geometry.window;
  if (skips_positions(window, input)) {
    const auto [of_seen, of_weight] =
        live_backward(without_stride(geometry), positions_seen(window, input).clone(layout_for_rank(input.dim())),
                      weight, output_gradient, wanted);
    if (!wanted[0]) return {Tensor(), of_weight};
    const Tensor of_input = at::zeros_like(input);
    positions_seen(window, of_input).copy_(of_seen);
    return {of_input, of_weight};
  }
  const auto [of_input, of_weight, no_bias] = at::convolution_backward(
      output_gradient, input, weight, std::nullopt, window.stride, window.padding, window.dilations(), false,
      Shape(window.size.size(), 0), geometry.groups, {wanted[0], wanted[1], false});
  return {of_input, of_weight};
}

std::array<Tensor, 2> library_backward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                                       const Tensor& output_gradient, std::array<bool, 2> wanted) {
  if (input.dim() == 2 && geometry.groups == 1) {
    return {wanted[0] ? output_gradient.mm(weight) : Tensor(), wanted[1] ? output_gradient.t().mm(input) : Tensor()};
  }
  if (input.dim() == 2 || input.dim() > kMostLibraryAxes)
    return kPlainConvolution.backward(geometry, input, weight, output_gradient, wanted);
  const LiveTaps taps(geometry.window, input.sizes());
  const Window& window = taps.window();
  const auto [input_gradient, live_gradient] =
      live_backward({window, geometry.groups}, input, channels_last(taps.of(weight)), output_gradient, wanted);
  if (!wanted[1]) return {input_gradient, {}};
  if (live_gradient.sizes() == weight.sizes()) return {input_gradient, live_gradient};
  Tensor weight_gradient = at::zeros_like(weight);
  taps.of(weight_gradient).copy_(live_gradient);
  return {input_gradient, weight_gradient};
}

}  // namespace

const ConvolutionPasses kLibraryConvolution{library_forward, library_backward};

}  // namespace candor::ops
