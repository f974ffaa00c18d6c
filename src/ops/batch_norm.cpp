#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/where.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "ops/kernels.h"
#include "ops/moments.h"
#include "ops/norm_relu.h"

namespace candor::ops {
namespace {

constexpr size_t kResidual = 5;  // its place among the operands

Tensor library(const Shape& settings, const Tensors& in) {
  return at::batch_norm(in[0], in[1], in[2], in[3], in[4], settings[0] != 0, kNormMomentum, kNormEpsilon, true);
}

Tensor plain(const Shape& settings, const Tensors& in) {
  const Tensor map = in[0].movedim(1, -1);
  const Tensor rows = map.reshape({-1, map.size(-1)});
  Tensor mean = in[3];
  Tensor variance = in[4];
  if (settings[0] != 0) {
    mean = rows.mean(0);
    variance = (rows - mean).square().mean(0);
    const at::NoGradGuard no_gradients;
    const auto count = static_cast<double>(rows.size(0));
    in[3].lerp_(mean, kNormMomentum);
    in[4].lerp_(variance * (count / (count - 1)), kNormMomentum);
  }
  return ((map - mean) / (variance + kNormEpsilon).sqrt() * in[1] + in[2]).movedim(-1, 1);
}

const Kernel kBatchNorm{.name = "batch norm",
                        .operand_names = {"input", "weight", "bias", "running mean", "running variance"},
                        .library = library,
                        .plain = plain,
                        .constrain = [](Tensors& operands, Rng) { operands[4] = operands[4].abs() + 0.5; },
                        .channels_are_independent = true,
                        .cancellation_scale = 1};

Tensor library_with_relu(const Shape& settings, const Tensors& in) {
  const Tensor residual = in.size() > kResidual ? in[kResidual] : Tensor();
  if (in[0].is_cpu())
    return fused_norm_relu(in[0], {in[1], in[2], in[3], in[4]}, {settings[0] != 0, kNormMomentum, kNormEpsilon},
                           residual);
  const Tensor normed = library(settings, in);
  return (residual.defined() ? normed.add_(residual) : normed).relu_();
}

Tensor plain_with_relu(const Shape& settings, const Tensors& in) {
  const Tensor normed = in.size() > kResidual ? plain(settings, in) + in[kResidual] : plain(settings, in);
  return at::where(normed.le(0), 0, normed);
}

// Keeps the values away from the kink, where rounding alone decides whether a gradient passes.
void avoid_kink(Tensors& operands, Rng /*rng*/) {
  operands[0].add_(operands[0].sign());
  operands[1] = operands[1] + operands[1].sign();
  operands[2] = operands[2] / 10;
  operands[3] = operands[3] / 10;
  operands[4] = operands[4].abs() + 0.5;
  if (operands.size() > kResidual) operands[kResidual].div_(10);
}

const Kernel kBatchNormRelu{
    .name = "batch norm with ReLU",
    .operand_names = {"input", "weight", "bias", "running mean", "running variance", "residual"},
    .library = library_with_relu,
    .plain = plain_with_relu,
    .constrain = avoid_kink,
    .channels_are_independent = true,
    .cancellation_scale = 1};

Tensor normalise(const Kernel& kernel, const Site& site, const Tensor& input, const NormParameters& norm,
                 bool from_batch, const Tensor& residual) {
  if (from_batch && input.numel() == input.size(1)) {
    throw Fault({.code = Code::BatchTooSmall,
                 .where = {.layer = site.layer},
                 .message = fmt::format("batch norm gets one value for each channel ({})", shape_text(input.sizes())),
                 .cause = "the batch holds one sample, and its map has shrunk to one position",
                 .fix = "pass --batch-size 2 or more, or use a larger input"});
  }
  Tensors operands = {channels_last(input), norm.weight, norm.bias, norm.running_mean, norm.running_var};
  if (residual.defined()) operands.push_back(channels_last(residual.to(input.scalar_type())));
  return site.kernels.run(kernel, {from_batch ? 1 : 0}, operands, site.layer);
}

}  // namespace

Tensor batch_norm(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch) {
  return normalise(kBatchNorm, site, input, norm, from_batch, {});
}

Tensor batch_norm_relu(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch,
                       const Tensor& residual) {
  return normalise(kBatchNormRelu, site, input, norm, from_batch, residual);
}

}  // namespace candor::ops
