#pragma once

#include <functional>
#include <memory>

namespace candor {

// A CUDA graph: kernels that are captured once and replayed with a single launch, on the same memory.
class CudaGraph {
 public:
  virtual ~CudaGraph() = default;
  // Captures the kernels that `work` launches, without running them.
  virtual void record(std::function<void()> work) = 0;
  virtual void launch() = 0;
};

// Makes a graph for the current GPU. Returns null in a build without CUDA graphs.
std::unique_ptr<CudaGraph> make_cuda_graph();

}  // namespace candor
