#pragma once

#include "ops/ops.h"

namespace candor::ops {

constexpr double kNormMomentum = 0.1;

// Computes relu(batch_norm(...) + residual), where the residual may be undefined. On the CPU it is fused, which about
// halves the memory traffic.
Tensor batch_norm_relu(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch,
                       const Tensor& residual = {});

// The fused CPU kernel, for channels-last feature maps. A residual needs the ReLU.
Tensor fused_norm(const Tensor& input, const NormParameters& norm, bool from_batch, bool rectifies,
                  const Tensor& residual);

// Returns each channel's mean and biased variance, as fp32 [2, C]. Both are differentiable.
Tensor channel_moments(const Site& site, const Tensor& input);

}  // namespace candor::ops
