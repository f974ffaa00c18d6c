#include <ATen/ops/zeros_like.h>

#include "ops/convolution_passes.h"

namespace candor::ops {
namespace {

// Reshapes [N, C, positions...] to [groups, N * positions, C / groups].
Tensor as_rows(const Tensor& map, int64_t groups) {
  return map.movedim(1, -1).reshape({-1, groups, map.size(1) / groups}).transpose(0, 1);
}

Tensor as_map(const Tensor& rows, int64_t batch, Shape positions) {
  positions.insert(positions.begin(), batch);
  positions.push_back(-1);
  return rows.transpose(0, 1).reshape(positions).movedim(-1, 1);
}

// Reshapes [outputs, C / groups, window...] to [taps, groups, outputs / groups, C / groups].
Tensor by_tap(const Tensor& weight, int64_t groups) {
  return weight.reshape({groups, weight.size(0) / groups, weight.size(1), -1}).movedim(-1, 0).contiguous();
}

Tensor plain_forward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight) {
  const auto& [window, groups] = geometry;
  const Tensor matrices = by_tap(weight, groups);
  Tensor rows;
  window.for_each_tap(window.pad(input, 0), [&](int64_t tap, const Tensor& seen) {
    const Tensor product = as_rows(seen, geometry.groups).bmm(matrices[tap].transpose(1, 2));
    rows = rows.defined() ? rows.add_(product) : product;
  });
  // The result is cloned, because autograd forbids writing to a view that a custom function returns.
  return as_map(rows, input.size(0), window.positions(input.sizes())).clone(layout_for_rank(input.dim()));
}

Tensor input_gradient(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                      const Tensor& gradient_rows) {
  const Window& window = geometry.window;
  const Tensor matrices = by_tap(weight, geometry.groups);
  Tensor gradient = window.pad(at::zeros_like(input), 0);
  window.for_each_tap(gradient, [&](int64_t tap, const Tensor& seen) {
    seen.add_(as_map(gradient_rows.bmm(matrices[tap]), input.size(0), window.positions(input.sizes())));
  });
  for (int64_t axis = 2; axis < input.dim(); ++axis) {
    gradient = gradient.narrow(axis, window.padding[axis - 2], input.size(axis));
  }
  return channels_last(gradient);
}

Tensor weight_gradient(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                       const Tensor& gradient_rows) {
  const Tensor matrices = at::zeros_like(by_tap(weight, geometry.groups));
  geometry.window.for_each_tap(geometry.window.pad(input, 0), [&](int64_t tap, const Tensor& seen) {
    matrices[tap].copy_(gradient_rows.transpose(1, 2).bmm(as_rows(seen, geometry.groups)));
  });
  return channels_last(matrices.movedim(0, -1).reshape(weight.sizes()));
}

std::array<Tensor, 2> plain_backward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                                     const Tensor& output_gradient, std::array<bool, 2> wanted) {
  const Tensor rows = as_rows(output_gradient, geometry.groups);
  return {wanted[0] ? input_gradient(geometry, input, weight, rows) : Tensor(),
          wanted[1] ? weight_gradient(geometry, input, weight, rows) : Tensor()};
}

}  // namespace

const ConvolutionPasses kPlainConvolution{plain_forward, plain_backward};

}  // namespace candor::ops
