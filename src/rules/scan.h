#pragma once

#include <ATen/core/Tensor.h>

namespace candor::rules {

// Returns whether there is no NaN or Inf. A dense CPU tensor is read in place, with no allocation or dispatch. For any
// other device, this synchronizes.
bool all_finite(const at::Tensor& tensor);

}  // namespace candor::rules
