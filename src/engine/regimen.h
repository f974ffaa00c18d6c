#pragma once

#include <cstdint>
#include <functional>

namespace candor {

// A run that is counted in steps over an endless stream of samples, as Caffe's solvers have it. Batch k holds the ids
// from k * batch-size on and has no other size. An "epoch" is then the stretch between two validations.
struct Regimen {
  int64_t steps = 0;
  int64_t first_step = 0;
  int64_t epoch_steps = 1;
  bool validates_first = false;
  std::function<double(int64_t step)> rate;  // if empty, --schedule applies
  int64_t least_step_bytes = 0;              // of the tensors in a step, by arithmetic
};

}  // namespace candor
