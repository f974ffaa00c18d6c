#pragma once

#include <string>
#include <vector>

#include "diag/finding.h"

// Whether the GPUs, their driver and this build fit together.
namespace candor::doctor {

struct Gpu {
  std::string name;
  int capability = 0;  // 86 for 8.6
  int64_t memory_bytes = 0;
};

struct GpuSurvey {
  int cards = 0;              // NVIDIA's, on the PCI bus
  std::string kernel_module;  // its version
  int driver_cuda = 0;        // the newest CUDA that the driver runs, 12040 for 12.4; 0 with no driver
  int driver_error = 0;       // from starting it
  std::string visible;        // CUDA_VISIBLE_DEVICES, with its name, if it is set
  std::vector<Gpu> gpus;
};

// Starts the driver, which may crash or hang.
GpuSurvey survey_gpus();

// Returns the numbers of the GPUs that this build can use. `torch_build` is libtorch's description of itself.
std::vector<int> check_gpus(const GpuSurvey& survey, const std::string& torch_build, Findings& findings);

}  // namespace candor::doctor
