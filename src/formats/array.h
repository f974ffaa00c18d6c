#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace candor {

// Row-major floats, for code that sees no torch.
struct Array {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

inline int64_t count_of(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Whether count_of() is at most `most`, and no length is negative. It can't overflow.
inline bool has_at_most(std::span<const int64_t> shape, int64_t most) {
  for (const int64_t length : shape) {
    if (length < 0 || length > most) return false;
    if (length > 0) most /= length;
  }
  return true;
}

}  // namespace candor
