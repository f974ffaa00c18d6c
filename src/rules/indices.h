#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

// Range checks for labels, indices and probabilities.
namespace candor::rules {

// Both ends are inclusive. NaN is outside every range.
struct Range {
  double lowest = 0;
  double highest = 0;
  std::optional<int64_t> ignored;  // This value is allowed too, like a loss's ignore_index.
};

Range label_range(int64_t classes, std::optional<int64_t> ignored = std::nullopt);
Range index_range(int64_t size, bool counts_from_end);
inline constexpr Range kProbabilities{.lowest = 0, .highest = 1};

struct Outliers {
  double worst = 0;               // the value farthest from the range, or NaN if there is one
  int64_t count = 0;              // the number of values out of range
  std::vector<int64_t> elements;  // some of their indices in the flattened tensor, the worst first
};

// This synchronizes with the tensor's device.
std::optional<Outliers> find_outliers(const at::Tensor& values, const Range& range);

// Returns a copy that is clamped to the range, so that it cannot trigger a device-side assert. It does not synchronize
// with the device. The range must not be empty.
at::Tensor made_safe(const at::Tensor& values, const Range& range);

// Returns the flat indices of up to `most` true elements, evenly spaced from the first to the last.
std::vector<int64_t> spread_of(const at::Tensor& mask, int64_t most = 32);

}  // namespace candor::rules
