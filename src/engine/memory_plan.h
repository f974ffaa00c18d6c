#pragma once

#include "engine/footprint.h"

namespace candor {

// What training would take on its device at any batch size, from steps on a few samples.
// On the CPU that is the whole process.
struct MemoryPlan {
  Footprint small;
  Footprint large;
  int64_t fixed_bytes = 0;     // the process, the weights and the optimizer's state
  int64_t gradient_bytes = 0;  // these stay between the batches of an update
  int64_t sample_bytes = 0;    // of one loaded sample
  int64_t limit_bytes = 0;
  double correction = 1;  // if a real step took more than was predicted

  // The loader's share, which is on the CPU.
  [[nodiscard]] int64_t queue_bytes(const Machine& machine, int64_t batch_size, int64_t accumulate) const;
  [[nodiscard]] int64_t peak_bytes(const Machine& machine, int64_t batch_size, int64_t accumulate) const;
  // Whether such batches of a set of `samples` keep clear of the limit.
  [[nodiscard]] bool leaves_room(const Machine& machine, int64_t samples, int64_t batch_size, int64_t accumulate) const;
  // A large batch below `batch_size` that leaves room, and if possible divides `per_update`. 0 if 2 is too many.
  [[nodiscard]] int64_t smaller_batch(const Machine& machine, int64_t samples, int64_t batch_size,
                                      int64_t per_update) const;
};

inline int64_t batches_in_update(int64_t per_update, int64_t batch_size) {
  return (per_update + batch_size - 1) / batch_size;
}

// Names the --batch-size and --accumulate that fit and make the same update, if there are any.
Finding does_not_fit(const MemoryPlan& plan, int64_t needed_bytes, const Job& job, const Request& request);

// When not even the rehearsal's few samples fit.
Finding nothing_fits(const std::string& cause, const Job& job, const Config& config);

}  // namespace candor
