#include <ATen/TensorOperators.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/where.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/kernels.h"
#include "ops/ops.h"
#include "ops/pixel_loops.h"

namespace candor::ops {
namespace {

using namespace pixels;
using torch::autograd::AutogradContext;

Tensor library_bias(const Shape& /*settings*/, const Tensors& in) {
  Shape per_channel(in[0].dim() - 1, 1);
  per_channel[0] = -1;
  return in[0].add_(in[1].view(per_channel));
}

// Broadcasts the bias by a matrix product with a column of ones, so that its gradient uses no reduction kernel.
Tensor plain_bias(const Shape& /*settings*/, const Tensors& in) {
  const Tensor map = in[0].movedim(1, -1);
  const Tensor ones = at::ones({map.numel() / map.size(-1), 1}, map.options());
  return (map + ones.mm(in[1].unsqueeze(0)).view(map.sizes())).movedim(-1, 1);
}

const Kernel kBiasAddition{.name = "convolution bias",
                           .operand_names = {"input", "bias"},
                           .library = library_bias,
                           .plain = plain_bias,
                           .channels_are_independent = true,
                           .overwrites_input = true,
                           .cancellation_scale = 1};

template <bool kHasResidual>
void rectify(const Tensor& map, const Tensor& bias, const Tensor& residual) {
  for_each_pixel(map, [channels = map.size(1), all = Elements(map), others = Elements(kHasResidual ? residual : map),
                       shifts = bias.const_data_ptr<float>()]<class T>(T, int64_t, int64_t offset) {
    const int64_t count = channels;
    const float* shift = shifts;
    T* values = all.template from<T>(offset);
    const T* other = others.template from<T>(offset);
#pragma omp simd
    for (int64_t c = 0; c < count; ++c) {
      const float sum = load(values[c]) + shift[c] + (kHasResidual ? load(other[c]) : 0.0F);
      store(zero_if(sum < 0, sum), values[c]);
    }
  });
}

struct BiasRelu : torch::autograd::Function<BiasRelu> {
  static Tensor forward(AutogradContext* context, const Tensor& map, const Tensor& bias,
                        const std::optional<Tensor>& residual) {
    residual ? rectify<true>(map, bias, *residual) : rectify<false>(map, bias, {});
    context->mark_dirty({map});
    context->save_for_backward({map});
    context->saved_data["has residual"] = residual.has_value();
    return map;
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensor output = context->get_saved_variables()[0];
    const Tensor gradient = channels_last(gradients[0]);
    const Tensor passed = at::empty_like(output);
    const Tensor sums =
        channel_sums(output, [y = Elements(output), in = Elements(gradient), out = Elements(passed)]<class T>(
                                 T, int64_t offset, int64_t c, float& sum, float&) {
          const float value = zero_if(load(y.template from<T>(offset)[c]) <= 0, load(in.template from<T>(offset)[c]));
          store(value, out.template from<T>(offset)[c]);
          sum += value;
        });
    return {passed, sums[0].to(at::kFloat), context->saved_data["has residual"].toBool() ? passed : Tensor()};
  }
};

Tensor library_bias_relu(const Shape& settings, const Tensors& in) {
  const bool has_residual = in.size() > 2;
  if (in[0].is_cpu() && in[0].movedim(1, -1).is_contiguous())
    return BiasRelu::apply(in[0], in[1], has_residual ? std::optional(in[2]) : std::nullopt);
  const Tensor sum = library_bias(settings, in);
  return (has_residual ? sum.add_(in[2]) : sum).relu_();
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
                       .constrain = keep_sums_from_zero,
                       .channels_are_independent = true,
                       .overwrites_input = true,
                       .cancellation_scale = 1};

}  // namespace

Tensor add_bias(const Site& site, const Tensor& input, const Tensor& bias) {
  return site.kernels.run(kBiasAddition, {}, {channels_last(input), bias.to(input.scalar_type())}, site.layer);
}

Tensor add_bias_relu(const Site& site, const Tensor& input, const Tensor& bias, const Tensor& residual) {
  Tensors operands = {channels_last(input), bias.contiguous()};
  if (residual.defined()) operands.push_back(channels_last(residual.to(input.scalar_type())));
  return site.kernels.run(kBiasRelu, {}, operands, site.layer);
}

}  // namespace candor::ops
