#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <string>

#include "config/config.h"
#include "diag/finding.h"

namespace candor {

struct Machine {
  c10::Device device = c10::kCPU;
  c10::ScalarType precision = c10::kFloat;
  bool has_native_bf16 = false;
  bool allows_tf32 = false;
  bool searches = false;  // cuDNN times its algorithms
  int threads = 1;
  int workers = 0;       // 0: the computing threads load too, between steps
  std::string hardware;  // the processor's or the GPU's name

  [[nodiscard]] std::string precision_name() const { return precision == c10::kBFloat16 ? "bf16" : "fp32"; }
};

// Reads --device, --precision, --threads and --workers, and sets libtorch up for them. A device that can't be had is
// an error, and the CPU stands in so that the check can go on.
Machine set_up_machine(const Config& config, Findings& findings);

// Those of --gpus. Throws Fault: usage.
std::vector<int> listed_gpus(const Config& config);

// A job script sets OMP_NUM_THREADS to nothing when it copies a variable that is unset, and OpenMP aborts on that.
// Call this before any thread starts.
void drop_empty_thread_counts();

// One for each of this rank's cores, unless the user's OMP_NUM_THREADS says fewer.
int default_threads();

// The second half of set_up_machine(), for a side process.
void set_up_libtorch(const Machine& machine);

// "0.1.0".
std::string candor_version();
// "candor 0.1.0, libtorch 2.13.0".
std::string build_name();

}  // namespace candor
