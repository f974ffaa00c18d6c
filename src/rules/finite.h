#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace candor::rules {

struct NonFinite {
  const char* kind = "NaN";   // or "Inf", if there is no NaN
  std::vector<int64_t> rows;  // the indices along dimension 0 that hold one
};

// This synchronizes with the tensor's device.
std::optional<NonFinite> find_non_finite(const at::Tensor& tensor);

}  // namespace candor::rules
