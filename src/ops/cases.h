#pragma once

#include "ops/kernel.h"

namespace candor::ops {

struct Case {
  Call call;
  std::string python;  // the equivalent PyTorch expression in x[0], x[1]...; empty if the kernel is candor's own
};

// Returns test cases for every kernel, with activations of `type`: first edge-case shapes, then random ones from `rng`.
std::vector<Case> kernel_cases(at::ScalarType type, Rng rng);

}  // namespace candor::ops
