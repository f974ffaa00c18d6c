#pragma once

#include <functional>
#include <memory>

namespace candor {

// Kernels that were recorded once, and are launched again as one, on the same memory.
class DeviceGraph {
 public:
  virtual ~DeviceGraph() = default;
  // The kernels that `work` launches do not run yet.
  virtual void record(std::function<void()> work) = 0;
  virtual void launch() = 0;
};

// For the current GPU. Null in a build that has no CUDA graphs.
std::unique_ptr<DeviceGraph> make_cuda_graph();

}  // namespace candor
