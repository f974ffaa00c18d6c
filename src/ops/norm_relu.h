#pragma once

#include "ops/ops.h"

namespace candor::ops {

// relu(batch_norm(...)). On the CPU it crosses memory about half as often as the two do.
Tensor batch_norm_relu(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch);

struct NormRule {
  bool from_batch = true;
  double momentum = 0;
  double epsilon = 0;
};

// That kernel for the CPU. `input` has its channels last. Its results do not depend on the number of threads.
Tensor fused_norm_relu(const Tensor& input, const NormParameters& norm, const NormRule& rule);

}  // namespace candor::ops
