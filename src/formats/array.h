#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace candor {

// A row-major float array, for code that does not link libtorch.
struct Array {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

inline int64_t count_of(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Whether the shape has at most `most` elements and no negative length. The check cannot overflow.
inline bool has_at_most(std::span<const int64_t> shape, int64_t most) {
  for (const int64_t length : shape) {
    if (length < 0 || length > most) return false;
    if (length > 0) most /= length;
  }
  return true;
}

}  // namespace candor
