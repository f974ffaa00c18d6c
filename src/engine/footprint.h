#pragma once

#include <functional>

#include "engine/learner.h"

namespace candor {

// The most memory that tensors take in each stretch of a step, from one layer to the next, forward and backward.
// Each grows in a line with the batch, but their maximum does not: the peak moves from one stretch to another.
class Footprint {
 public:
  // Counts what `work` allocates on `device`. It must show its layers to the observer.
  static Footprint measure(at::Device device, int64_t batch_size, const std::function<void(const Observer&)>& work);

  // One that was worked out, not measured.
  static Footprint known(int64_t batch_size, int64_t bytes);

  [[nodiscard]] int64_t peak_bytes() const;
  // The peak at `batch_size`, on the lines through this footprint and a larger one.
  [[nodiscard]] int64_t extrapolate(const Footprint& larger, int64_t batch_size) const;

 private:
  int64_t batch_size_ = 0;
  std::vector<int64_t> peaks_;
};

}  // namespace candor
