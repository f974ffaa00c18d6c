#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/where.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/channel_loops.h"
#include "ops/kernels.h"
#include "ops/ops.h"

namespace candor::ops {
namespace {

using torch::autograd::AutogradContext;

Tensor library_bias(const Shape& /*settings*/, const Tensors& in) {
  Shape per_channel(in[0].dim() - 1, 1);
  per_channel[0] = -1;
  return in[0].add_(in[1].to(in[0].scalar_type()).view(per_channel));
}

// Broadcasts the bias by a matrix product with a column of ones, so that its gradient uses no reduction kernel.
Tensor plain_bias(const Shape& /*settings*/, const Tensors& in) {
  const Tensor map = in[0].movedim(1, -1);
  const Tensor ones = at::ones({map.numel() / map.size(-1), 1}, map.options());
  return (map + ones.mm(in[1].unsqueeze(0)).view(map.sizes())).movedim(-1, 1);
}

struct OwnBias : torch::autograd::Function<OwnBias> {
  static Tensor forward(AutogradContext* context, const Tensor& map, const Tensor& bias,
                        const std::optional<Tensor>& residual, bool rectifies) {
    apply_affine(map, {.bias = bias.const_data_ptr<float>()}, residual.value_or(Tensor()), rectifies, map);
    context->mark_dirty({map});
    context->save_for_backward({rectifies ? map : Tensor()});
    context->saved_data["has residual"] = residual.has_value();
    return map;
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensor output = context->get_saved_variables()[0];
    const Tensor gradient = channels_last(gradients[0]);
    const Tensor passed = output.defined() ? at::empty_like(output) : gradient;
    const bool sums = output.defined() || context->needs_input_grad(1);
    return {passed,
            sums ? gradient_sums({.gradient = gradient, .output = output, .passed = passed}).totals() : Tensor(),
            context->saved_data["has residual"].toBool() ? passed : Tensor(),
            {}};
  }
};

template <bool kRectifies>
Tensor own_bias(const Shape& /*settings*/, const Tensors& in) {
  return OwnBias::apply(in[0], in[1], in.size() > 2 ? std::optional(in[2]) : std::nullopt, kRectifies);
}

const Kernel kBiasAddition{.name = "convolution bias",
                           .operand_names = {"input", "bias"},
                           .library = library_bias,
                           .plain = plain_bias,
                           .own = own_bias<false>,
                           .prefers_own = has_own_loops,
                           .channels_are_independent = true,
                           .overwrites_input = true,
                           .cancellation_scale = 1};

Tensor library_bias_relu(const Shape& settings, const Tensors& in) {
  const Tensor sum = library_bias(settings, in);
  return (in.size() > 2 ? sum.add_(in[2]) : sum).relu_();
}

Tensor plain_bias_relu(const Shape& settings, const Tensors& in) {
  const Tensor sum = in.size() > 2 ? plain_bias(settings, in) + in[2] : plain_bias(settings, in);
  return at::where(sum.le(0), 0, sum);
}

// Keeps test values away from ReLU's kink at 0, where rounding alone decides whether a gradient passes.
void keep_sums_from_zero(Tensors& operands, Rng /*rng*/) {
  operands[0].add_(operands[0].sign());
  for (size_t i = 1; i < operands.size(); ++i) operands[i].div_(10);
}

const Kernel kBiasRelu{.name = "bias with ReLU",
                       .operand_names = {"input", "bias", "residual"},
                       .library = library_bias_relu,
                       .plain = plain_bias_relu,
                       .own = own_bias<true>,
                       .prefers_own = has_own_loops,
                       .constrain = keep_sums_from_zero,
                       .channels_are_independent = true,
                       .overwrites_input = true,
                       .cancellation_scale = 1};

}  // namespace

Tensor add_bias(const Site& site, const Tensor& input, const Tensor& bias) {
  return site.kernels.run(kBiasAddition, {}, {channels_last(input), bias.contiguous()}, site.layer);
}

Tensor add_bias_relu(const Site& site, const Tensor& input, const Tensor& bias, const Tensor& residual) {
  Tensors operands = {channels_last(input), bias.contiguous()};
  if (residual.defined()) operands.push_back(channels_last(residual.to(input.scalar_type())));
  return site.kernels.run(kBiasRelu, {}, operands, site.layer);
}

}  // namespace candor::ops
