#pragma once

#include "guard/training.h"

namespace candor::guard {

// Faults of the tensors that a backward pass gives gradients to, where no optimizer is there to show them: an update by
// hand that never clears its gradients, and a layer that is built anew in each forward pass.
void review_leaves(const std::vector<at::Tensor>& leaves, const BackwardPass& pass);

}  // namespace candor::guard
