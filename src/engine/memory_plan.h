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
};

// Names the --batch-size and --accumulate that fit and make the same update, if there are any.
Finding does_not_fit(const MemoryPlan& plan, int64_t needed_bytes, const Job& job, const Request& request);

// When not even the rehearsal's few samples fit.
Finding nothing_fits(const std::string& cause, const Job& job, const Config& config);

}  // namespace candor
