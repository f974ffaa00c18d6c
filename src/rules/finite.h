#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace candor::rules {

// Returns whether there is no NaN or Inf. A dense CPU tensor is read in place, with no allocation or dispatch. For any
// other device, this synchronizes.
bool all_finite(const at::Tensor& tensor);

struct NonFinite {
  const char* kind = "NaN";   // or "Inf", if there is no NaN
  std::vector<int64_t> rows;  // the indices along dimension 0 that hold one
};

// This synchronizes with the tensor's device.
std::optional<NonFinite> find_non_finite(const at::Tensor& tensor);

}  // namespace candor::rules
