#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

// Labels, indices and probabilities against their bounds.
namespace candor::rules {

// Both ends are inside. NaN is outside every range.
struct Range {
  double lowest = 0;
  double highest = 0;
  std::optional<int64_t> ignored;  // allowed as well
};

Range label_range(int64_t classes, std::optional<int64_t> ignored = std::nullopt);
Range index_range(int64_t size, bool counts_from_end);
inline constexpr Range kProbabilities{.lowest = 0, .highest = 1};

struct Outliers {
  double worst = 0;               // the farthest from the range; NaN if there is one
  int64_t count = 0;              // of all outliers
  std::vector<int64_t> elements;  // some of them, in the flattened tensor; the first is the worst
};

// Waits for the tensor's device.
std::optional<Outliers> find_outliers(const at::Tensor& values, const Range& range);

// A copy in which each outlier is replaced by a value inside the range, so that no kernel can trip on it.
// Does not wait for the device. The range must not be empty.
at::Tensor made_safe(const at::Tensor& values, const Range& range);

// Up to `most` of the elements that are true, from the first to the last at even steps.
std::vector<int64_t> spread_of(const at::Tensor& mask, int64_t most = 32);

}  // namespace candor::rules
