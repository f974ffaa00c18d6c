#pragma once

#include <ATen/core/Tensor.h>

namespace candor::rules {

// Whether there is no NaN and no Inf. A dense tensor on the CPU is read in place, with no allocation or dispatch.
// Waits for any other device.
bool all_finite(const at::Tensor& tensor);

}  // namespace candor::rules
