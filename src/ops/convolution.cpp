#include <torch/csrc/autograd/custom_function.h>

#include "ops/convolution_passes.h"
#include "ops/kernels.h"
#include "ops/ops.h"

namespace candor::ops {
namespace {

using torch::autograd::AutogradContext;

struct Convolution : torch::autograd::Function<Convolution> {
  static const ConvolutionPasses& passes(AutogradContext* context) {
    const auto route = static_cast<Route>(context->saved_data["route"].toInt());
    if (route == Route::Own) return kOwnConvolution;
    return route == Route::Plain ? kPlainConvolution : kLibraryConvolution;
  }

  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Shape& settings,
                        Route route) {
    context->save_for_backward({input, weight});
    context->saved_data["settings"] = settings;
    context->saved_data["route"] = static_cast<int64_t>(route);
    return passes(context).forward(ConvolutionGeometry::unpack(settings), input, weight);
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const auto geometry = ConvolutionGeometry::unpack(context->saved_data["settings"].toIntVector());
    const auto [input_gradient, weight_gradient] =
        passes(context).backward(geometry, saved[0], saved[1], channels_last(gradients[0]),
                                 {context->needs_input_grad(0), context->needs_input_grad(1)});
    return {input_gradient, weight_gradient, {}, {}};
  }
};

template <Route kRoute>
Tensor convolve(const Shape& settings, const Tensors& operands) {
  return Convolution::apply(operands[0], operands[1], settings, kRoute);
}

const Kernel kConvolution{.name = "convolution",
                          .operand_names = {"input", "weight"},
                          .library = convolve<Route::Library>,
                          .plain = convolve<Route::Plain>,
                          .own = convolve<Route::Own>,
                          .prefers_own = prefers_own_convolution,
                          .compare = compare_convolution,
                          .slow_in_emulated_bf16 = true};

}  // namespace

Tensor convolution(const Site& site, const Tensor& input, const Tensor& weight, const Shape& stride,
                   const Shape& padding, int64_t groups, const Shape& dilation) {
  const Window window{weight.sizes().slice(2).vec(), stride, padding, dilation};
  window.require_fit(input.sizes(), site.layer);
  return site.kernels.run(kConvolution, ConvolutionGeometry{window, groups}.packed(),
                          {channels_last(input), channels_last(weight.to(input.scalar_type()))}, site.layer);
}

}  // namespace candor::ops
