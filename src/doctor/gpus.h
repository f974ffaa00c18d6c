#pragma once

#include <string>
#include <vector>

#include "diag/finding.h"

// Checks that the GPUs, their driver and this build are compatible.
namespace candor::doctor {

struct Gpu {
  std::string name;
  int capability = 0;  // 86 for 8.6
  int64_t memory_bytes = 0;
};

struct GpuSurvey {
  int cards = 0;              // NVIDIA cards on the PCI bus
  std::string kernel_module;  // its version
  int driver_cuda = 0;        // the newest CUDA that the driver runs, 12040 for 12.4; 0 with no driver
  int driver_error = 0;       // the result of cuInit
  std::string visible;        // "CUDA_VISIBLE_DEVICES='...'", if that is set
  std::vector<Gpu> gpus;
};

// Starts the driver, which may crash or hang.
GpuSurvey survey_gpus();

// Returns the indices of the GPUs that this build can use. `torch_build` is the output of at::show_config().
std::vector<int> check_gpus(const GpuSurvey& survey, const std::string& torch_build, Findings& findings);

}  // namespace candor::doctor
