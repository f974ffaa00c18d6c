#pragma once

#include "ops/kernel.h"

namespace candor::ops {

struct Case {
  Call call;
  std::string
      python;  // the same in PyTorch, as an expression in the operands x[0], x[1]...; empty if the kernel is ours
};

// Calls of every kernel that a model may use with maps of `type`: first at awkward shapes, then at some from `rng`.
std::vector<Case> kernel_cases(at::ScalarType type, Rng rng);

}  // namespace candor::ops
