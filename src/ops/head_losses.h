#pragma once

#include "ops/tensor.h"

namespace candor::ops {

// A linear layer and the cross-entropy of its logits as one CPU kernel, which keeps a single matrix of logits. `rows`
// is [M, C] in fp32 or bf16, and `targets` [M]. It returns fp32 [M], and can be differentiated once.
Tensor fused_head_losses(const Tensor& rows, const Tensor& weight, const Tensor& bias, const Tensor& targets);

}  // namespace candor::ops
