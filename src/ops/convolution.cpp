#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>

#include "ops/convolution_passes.h"
#include "ops/kernels.h"
#include "ops/ops.h"
#include "ops/pixelwise.h"

namespace candor::ops {
namespace {

using torch::autograd::AutogradContext;

const ConvolutionPasses& saved_passes(AutogradContext* context) {
  return *std::bit_cast<const ConvolutionPasses*>(context->saved_data["passes"].toInt());
}

struct Convolution : torch::autograd::Function<Convolution> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Shape& settings,
                        const ConvolutionPasses* passes) {
    context->save_for_backward({input, weight});
    context->saved_data["settings"] = settings;
    context->saved_data["passes"] = std::bit_cast<int64_t>(passes);
    return saved_passes(context).forward(ConvolutionGeometry::unpack(settings), input, weight);
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const auto geometry = ConvolutionGeometry::unpack(context->saved_data["settings"].toIntVector());
    const auto [input_gradient, weight_gradient] =
        saved_passes(context).backward(geometry, saved[0], saved[1], channels_last(gradients[0]),
                                       {context->needs_input_grad(0), context->needs_input_grad(1)});
    return {input_gradient, weight_gradient, {}, {}};
  }
};

// candor's own kernels round the weights as they pack them, and give their gradient in fp32.
template <class Function, const ConvolutionPasses& kPasses>
Tensor convolve(const Shape& settings, const Tensors& operands) {
  const bool is_own = &kPasses == &kOwnConvolution || &kPasses == &kInt16Convolution;
  const Tensor weight = operands[1].to(is_own ? at::kFloat : operands[0].scalar_type());
  return Function::apply(operands[0], weight, settings, &kPasses);
}

const Kernel kConvolution{.name = "convolution",
                          .operand_names = {"input", "weight"},
                          .library = convolve<Convolution, kLibraryConvolution>,
                          .plain = convolve<Convolution, kPlainConvolution>,
                          .own = convolve<Convolution, kOwnConvolution>,
                          .prefers_own = prefers_own_convolution,
                          .compare = compare_convolution,
                          .slow_in_emulated_bf16 = true,
                          .is_raced = true};

const Kernel kInInt16 = [] {
  Kernel kernel = kConvolution;
  kernel.name = "convolution in int16";
  kernel.own = convolve<Convolution, kInt16Convolution>;
  kernel.rounds_products = true;
  return kernel;
}();

// A transposed convolution is a convolution with its forward pass and its input gradient swapped. So it reuses the
// convolution's routes and verification.
struct Transposed : torch::autograd::Function<Transposed> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Shape& settings,
                        const ConvolutionPasses* passes) {
    context->save_for_backward({input, weight});
    context->saved_data["settings"] = settings;
    context->saved_data["passes"] = std::bit_cast<int64_t>(passes);
    const auto geometry = ConvolutionGeometry::unpack(settings);
    const Window& window = geometry.window;
    Shape shape = {input.size(0), weight.size(1) * geometry.groups};
    for (size_t axis = 0; axis < window.size.size(); ++axis) {
      shape.push_back(((input.sizes()[axis + 2] - 1) * window.stride[axis]) + window.span(axis) -
                      (2 * window.padding[axis]));
    }
    const Tensor like_output = at::empty(shape, input.options(), layout_for_rank(shape.size()));
    const Tensor output = saved_passes(context).backward(geometry, like_output, weight, input, {true, false})[0];
    return output.is_view() ? output.clone() : output;  // autograd forbids writing to a view returned from here
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const ConvolutionPasses& passes = saved_passes(context);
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
  // If a gradient was not computed, a tensor of the same shape takes its place, and its error is dropped.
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

const Kernel kTransposed{.name = "transposed convolution",
                         .operand_names = {"input", "weight"},
                         .library = convolve<Transposed, kLibraryConvolution>,
                         .plain = convolve<Transposed, kPlainConvolution>,
                         .own = convolve<Transposed, kOwnConvolution>,
                         .prefers_own = prefers_own_convolution,
                         .compare = compare_transposed,
                         .slow_in_emulated_bf16 = true,
                         .is_raced = true};

}  // namespace

Tensor convolution(const Site& site, const Tensor& input, const Tensor& weight, const Shape& stride,
                   const Shape& padding, int64_t groups, const Shape& dilation) {
  const Window window{weight.sizes().slice(2).vec(), stride, padding, dilation};
  window.require_fit(input.sizes(), site.layer);
  const bool in_int16 = site.allows_int16 && input.scalar_type() == at::kFloat;
  return site.kernels.run(in_int16 ? kInInt16 : kConvolution, ConvolutionGeometry{window, groups}.packed(),
                          {channels_last(input), channels_last(weight)}, site.layer);
}

Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight) {
  const Shape size = weight.sizes().slice(2).vec();
  return transposed_convolution(site, input, weight, {size, size, Shape(size.size(), 0)}, 1);
}

Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight, const Window& window,
                              int64_t groups) {
  return site.kernels.run(kTransposed, ConvolutionGeometry{window, groups}.packed(),
                          {channels_last(input), channels_last(weight)}, site.layer);
}

}  // namespace candor::ops
