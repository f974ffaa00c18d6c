#include "nn/shared_norm.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/stack.h>

#include "ops/batch_norm.h"

namespace candor::nn {

// In double precision, the mean of squares less the square of the mean loses nothing that fp32 would have kept.
SharedMoments shared_moments(const std::string& layer, const Tensor& input, const StepContext& context) {
  const Tensor own = ops::channel_moments(context.at(layer), input).to(at::kDouble);
  const int64_t positions = input.numel() / input.size(1);
  const Tensor sums =
      context.peers->sum(at::stack({own[0], own[1] + own[0].square(), at::ones_like(own[0])}) * positions);
  const Tensor count = sums[2].detach();
  const Tensor mean = sums[0] / count;
  const Tensor variance = ((sums[1] / count) - mean.square()).clamp_min(0);
  return {mean.to(at::kFloat), variance.to(at::kFloat),
          (variance.detach() * count / (count - 1).clamp_min(1)).to(at::kFloat)};
}

// The kernel takes stored statistics as constants. So their gradients pass through a weight and a bias that have the
// layer's own values, but depend on the moments as the output does.
NormCall norm_call(const std::string& layer, const Tensor& input, const NormCall& own, const StepContext& context) {
  if (!own.from_batch || !context.shares_norms) return own;
  const ops::NormParameters& norm = own.parameters;
  const auto [mean, variance, unbiased_variance] = shared_moments(layer, input, context);
  norm.running_mean.lerp_(mean.detach(), ops::kNormMomentum);
  norm.running_var.lerp_(unbiased_variance, ops::kNormMomentum);
  const Tensor inverse_deviation = (variance + norm.epsilon).rsqrt();
  return {{.weight = norm.weight * (inverse_deviation / inverse_deviation.detach()),
           .bias = norm.bias - ((mean - mean.detach()) * inverse_deviation * norm.weight),
           .running_mean = mean.detach(),
           .running_var = variance.detach(),
           .epsilon = norm.epsilon}};
}

}  // namespace candor::nn
