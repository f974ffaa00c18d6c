#include "ops/batch_norm.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/batch_norm_update_stats.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>

#include "diag/phrases.h"
#include "ops/kernels.h"

namespace candor::ops {
namespace {

constexpr size_t kResidual = 5;  // the residual's index among the operands

double epsilon_of(const Shape& settings) { return std::bit_cast<double>(settings[1]); }

template <bool kRectifies>
Tensor own_norm(const Shape& settings, const Tensors& in) {
  return fused_norm(in[0], {in[1], in[2], in[3], in[4], epsilon_of(settings)}, settings[0] != 0, kRectifies,
                    in.size() > kResidual ? in[kResidual] : Tensor());
}

Tensor library(const Shape& settings, const Tensors& in) {
  return at::batch_norm(in[0], in[1], in[2], in[3], in[4], settings[0] != 0, kNormMomentum, epsilon_of(settings), true);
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
  return ((map - mean) / (variance + epsilon_of(settings)).sqrt() * in[1] + in[2]).movedim(-1, 1);
}

const Kernel kBatchNorm{.name = "batch norm",
                        .operand_names = {"input", "weight", "bias", "running mean", "running variance"},
                        .library = library,
                        .plain = plain,
                        .own = own_norm<false>,
                        .prefers_own = has_own_loops,
                        .constrain = [](Tensors& operands, Rng) { operands[4] = operands[4].abs() + 0.5; },
                        .channels_are_independent = true,
                        .cancellation_scale = 1};

Tensor library_with_relu(const Shape& settings, const Tensors& in) {
  const Tensor residual = in.size() > kResidual ? in[kResidual] : Tensor();
  const Tensor normed = library(settings, in);
  return (residual.defined() ? normed.add_(residual) : normed).relu_();
}

Tensor plain_with_relu(const Shape& settings, const Tensors& in) {
  const Tensor normed = in.size() > kResidual ? plain(settings, in) + in[kResidual] : plain(settings, in);
  return at::where(normed.le(0), 0, normed);
}

// Keeps test values away from ReLU's kink at 0, where rounding alone decides whether a gradient passes.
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
    .own = own_norm<true>,
    .prefers_own = has_own_loops,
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
  return site.kernels.run(kernel, {from_batch ? 1 : 0, std::bit_cast<int64_t>(norm.epsilon)}, operands, site.layer);
}

Tensor positions_by_channels(const Tensor& map) { return map.movedim(1, -1).reshape({-1, map.size(1)}); }

// Unlike the elementary form, this saves only the input and the mean for the backward pass.
struct ChannelMoments : torch::autograd::Function<ChannelMoments> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& map) {
    const Tensor unused = at::zeros({2, map.size(1)}, map.options().dtype(at::kFloat));  // makes the results fp32
    const auto [mean, variance] = at::batch_norm_update_stats(positions_by_channels(map), unused[0], unused[1], 0);
    context->save_for_backward({map});
    context->saved_data["mean"] = mean;
    return at::stack({mean, variance});
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensor map = context->get_saved_variables()[0];
    const Tensor each = gradients[0] * (static_cast<double>(map.size(1)) / static_cast<double>(map.numel()));
    const Tensor slope = 2 * each[1];
    const Tensor level = each[0] - (slope * context->saved_data["mean"].toTensor());
    return {at::addcmul(level, map.movedim(1, -1), slope).to(map.scalar_type()).movedim(-1, 1)};
  }
};

Tensor library_moments(const Shape& /*settings*/, const Tensors& in) { return ChannelMoments::apply(in[0]); }

Tensor plain_moments(const Shape& /*settings*/, const Tensors& in) {
  const Tensor rows = positions_by_channels(in[0]);
  const Tensor mean = rows.mean(0);
  return at::stack({mean, (rows - mean).square().mean(0)});
}

const Kernel kChannelMoments{.name = "channel moments",
                             .operand_names = {"input"},
                             .library = library_moments,
                             .plain = plain_moments,
                             .channels_are_independent = true};

}  // namespace

Tensor batch_norm(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch) {
  return normalise(kBatchNorm, site, input, norm, from_batch, {});
}

Tensor batch_norm_relu(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch,
                       const Tensor& residual) {
  return normalise(kBatchNormRelu, site, input, norm, from_batch, residual);
}

Tensor channel_moments(const Site& site, const Tensor& input) {
  return site.kernels.run(kChannelMoments, {}, {channels_last(input)}, site.layer).to(at::kFloat);
}

}  // namespace candor::ops
