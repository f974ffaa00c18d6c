// A transposed convolution is a convolution whose forward pass and input gradient have changed places. So it has the
// convolution's routes, and its comparison.
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/convolution_passes.h"
#include "ops/kernels.h"
#include "ops/pixelwise.h"

namespace candor::ops {
namespace {

using torch::autograd::AutogradContext;

struct Transposed : torch::autograd::Function<Transposed> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Shape& settings,
                        bool plain) {
    context->save_for_backward({input, weight});
    context->saved_data["settings"] = settings;
    context->saved_data["plain"] = plain;
    const auto geometry = ConvolutionGeometry::unpack(settings);
    const Window& window = geometry.window;
    Shape shape = {input.size(0), weight.size(1) * geometry.groups};
    for (size_t axis = 0; axis < window.size.size(); ++axis) {
      shape.push_back(((input.sizes()[axis + 2] - 1) * window.stride[axis]) + window.span(axis) -
                      (2 * window.padding[axis]));
    }
    const Tensor like_output = at::empty(shape, input.options(), layout_for_rank(shape.size()));
    const Tensor output = (plain ? kPlainConvolution : kLibraryConvolution)
                              .backward(geometry, like_output, weight, input, {true, false})[0];
    return output.is_view() ? output.clone() : output;  // autograd forbids writing to a view that comes from here
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const ConvolutionPasses& passes = context->saved_data["plain"].toBool() ? kPlainConvolution : kLibraryConvolution;
    const auto geometry = ConvolutionGeometry::unpack(context->saved_data["settings"].toIntVector());
    const Tensors saved = context->get_saved_variables();
    const Tensor gradient = channels_last(gradients[0]);
    Tensors results(4);
    if (context->needs_input_grad(0)) results[0] = passes.forward(geometry, gradient, saved[1]);
    if (context->needs_input_grad(1))
      results[1] = passes.backward(geometry, gradient, saved[1], saved[0], {false, true})[1];
    return results;
  }
};

std::vector<Discrepancy> compare_transposed(const Call& call, const Trial& trial) {
  // Where a gradient was not taken, a tensor of its shape stands in, and its verdict is dropped.
  const bool has_input_gradient = trial.gradients[0].defined();
  const Trial mirrored{
      .operands = {trial.output_gradient.defined() ? trial.output_gradient : trial.output, trial.operands[1]},
      .output = has_input_gradient ? trial.gradients[0] : trial.operands[0],
      .output_gradient = trial.operands[0],
      .gradients = {trial.output, trial.gradients[1]}};
  std::vector<Discrepancy> found = compare_convolution(call, mirrored);
  std::swap(found[0].error, found[1].error);
  if (!has_input_gradient) found.erase(found.begin() + 1);
  return found;
}

template <bool kPlain>
Tensor spread(const Shape& settings, const Tensors& operands) {
  return Transposed::apply(operands[0], operands[1], settings, kPlain);
}

const Kernel kTransposed{.name = "transposed convolution",
                         .operand_names = {"input", "weight"},
                         .library = spread<false>,
                         .plain = spread<true>,
                         .compare = compare_transposed,
                         .slow_in_emulated_bf16 = true};

}  // namespace

Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight) {
  const Shape size = weight.sizes().slice(2).vec();
  return transposed_convolution(site, input, weight, {size, size, Shape(size.size(), 0)}, 1);
}

Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight, const Window& window,
                              int64_t groups) {
  return site.kernels.run(kTransposed, ConvolutionGeometry{window, groups}.packed(),
                          {channels_last(input), channels_last(weight.to(input.scalar_type()))}, site.layer);
}

}  // namespace candor::ops
