#pragma once

#include "ops/ops.h"

namespace candor::ops {

constexpr double kNormMomentum = 0.1;

// [2, C] in fp32: each channel's mean, and its variance about that mean. Both have gradients.
Tensor channel_moments(const Site& site, const Tensor& input);

}  // namespace candor::ops
