#pragma once

#include <utility>
#include <vector>

#include "device.h"

enum cudaStreamCaptureMode : std::uint8_t { cudaStreamCaptureModeRelaxed };  // NOLINT(readability-identifier-naming)

namespace at::cuda {

class CUDAGraph {
 public:
  void capture_begin(std::pair<int, int> /*pool*/, cudaStreamCaptureMode /*mode*/) {
    tasks_.clear();
    simulated::begin_recording();
  }
  void capture_end() { tasks_ = simulated::end_recording(); }
  void replay() {
    const simulated::Launch launch("graph", "replay", simulated::current_device());
    for (const simulated::Task& task : tasks_) simulated::queue(task);
    simulated::make_progress();
  }

 private:
  std::vector<simulated::Task> tasks_;
};

}  // namespace at::cuda
