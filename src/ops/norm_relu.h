#pragma once

#include "ops/ops.h"

namespace candor::ops {

// relu(batch_norm(...) + residual), where the residual may be undefined. On the CPU it crosses memory about half as
// often as its parts do.
Tensor batch_norm_relu(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch,
                       const Tensor& residual = {});

struct NormRule {
  bool from_batch = true;
  double momentum = 0;
  double epsilon = 0;
};

// That kernel for the CPU. The maps have their channels last. Its results do not depend on the number of threads.
Tensor fused_norm_relu(const Tensor& input, const NormParameters& norm, const NormRule& rule, const Tensor& residual);

}  // namespace candor::ops
