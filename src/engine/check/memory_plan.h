#pragma once

#include <algorithm>
#include <functional>

#include "engine/train/train_step.h"

namespace candor {

// The peak tensor memory between each layer and the next, in the forward and backward passes. Each of these peaks grows
// linearly with the batch size. Their maximum does not, because it can move from one layer to another.
struct MemoryProfile {
  int64_t batch_size = 0;
  std::vector<int64_t> peaks = {0};

  // Measures what `work` allocates on `device`. `work` must pass each layer's output to the observer.
  static MemoryProfile measure(at::Device device, int64_t size, const std::function<void(const Observer&)>& work);

  [[nodiscard]] int64_t peak_bytes() const { return std::ranges::max(peaks); }
  // Predicts the peak at a batch of `size`, by extrapolating linearly from this profile and one of a larger batch.
  [[nodiscard]] int64_t extrapolate(const MemoryProfile& larger, int64_t size) const;
};

// Predicts the peak memory of training at any batch size, from steps on small batches. It covers the GPU's memory or,
// on the CPU, the whole process.
struct MemoryPlan {
  MemoryProfile small;
  MemoryProfile large;
  int64_t fixed_bytes = 0;     // the process, the weights and the optimizer's state
  int64_t gradient_bytes = 0;  // held between batches when gradients accumulate
  int64_t sample_bytes = 0;    // of one loaded sample
  int64_t limit_bytes = 0;
  double correction = 1;  // measured over predicted peak, if that is above 1

  // The host memory taken by the batches in the loader's queue.
  [[nodiscard]] int64_t queue_bytes(const Machine& machine, int64_t batch_size, int64_t accumulate) const;
  [[nodiscard]] int64_t peak_bytes(const Machine& machine, int64_t batch_size, int64_t accumulate) const;
  // Whether this batch size, on a dataset of `samples` samples, stays under the limit with a safety margin.
  [[nodiscard]] bool leaves_room(const Machine& machine, int64_t samples, int64_t batch_size, int64_t accumulate) const;
  // Returns a large batch size below `batch_size` that leaves room, preferably a divisor of `per_update`. Returns 0 if
  // even 2 does not fit.
  [[nodiscard]] int64_t smaller_batch(const Machine& machine, int64_t samples, int64_t batch_size,
                                      int64_t per_update) const;
};

inline int64_t batches_in_update(int64_t per_update, int64_t batch_size) {
  return (per_update + batch_size - 1) / batch_size;
}

// The out-of-memory error. It suggests a --batch-size and --accumulate with the same effective batch size, if any fit.
Finding does_not_fit(const MemoryPlan& plan, int64_t needed_bytes, const Job& job, const Request& request);

// The error for when even the dry run's small batches do not fit.
Finding nothing_fits(const std::string& cause, const Job& job, const Config& config);

// Hands freed memory back to the system.
void give_back_memory();

}  // namespace candor
