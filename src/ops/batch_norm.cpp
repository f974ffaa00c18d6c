#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/batch_norm.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "ops/kernels.h"
#include "ops/ops.h"

namespace candor::ops {
namespace {

constexpr double kMomentum = 0.1;
constexpr double kEpsilon = 1e-5;

Tensor library(const Shape& settings, const Tensors& in) {
  return at::batch_norm(in[0], in[1], in[2], in[3], in[4], settings[0] != 0, kMomentum, kEpsilon, true);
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
    in[3].lerp_(mean, kMomentum);
    in[4].lerp_(variance * (count / (count - 1)), kMomentum);
  }
  return ((map - mean) / (variance + kEpsilon).sqrt() * in[1] + in[2]).movedim(-1, 1);
}

const Kernel kBatchNorm{.name = "batch norm",
                        .operand_names = {"input", "weight", "bias", "running mean", "running variance"},
                        .library = library,
                        .plain = plain,
                        .constrain = [](Tensors& operands, Rng) { operands[4] = operands[4].abs() + 0.5; },
                        .channels_are_independent = true,
                        .cancellation_scale = 1};

}  // namespace

Tensor batch_norm(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch) {
  if (from_batch && input.numel() == input.size(1)) {
    throw Fault({.code = Code::BatchTooSmall,
                 .where = {.layer = site.layer},
                 .message = fmt::format("batch norm gets one value for each channel ({})", shape_text(input.sizes())),
                 .cause = "the batch holds one sample, and its map has shrunk to one position",
                 .fix = "pass --batch-size 2 or more, or use a larger input"});
  }
  return site.kernels.run(kBatchNorm, {from_batch ? 1 : 0},
                          {channels_last(input), norm.weight, norm.bias, norm.running_mean, norm.running_var},
                          site.layer);
}

}  // namespace candor::ops
