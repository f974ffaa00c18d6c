#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <exception>

#include "device/cuda_graph.h"

namespace candor {
namespace {

class TorchCudaGraph final : public CudaGraph {
 public:
  void record(std::function<void()> work) override {
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();  // the graph has its own memory pool
    // The default stream can't be captured. Only relaxed mode lets the loader's threads go on pinning memory meanwhile.
    const c10::cuda::CUDAStreamGuard side_stream(c10::cuda::getStreamFromPool());
    graph_.capture_begin({0, 0}, cudaStreamCaptureModeRelaxed);
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    try {
      graph_.capture_end();
    } catch (...) {
      if (!failure) throw;
    }
    if (failure) std::rethrow_exception(failure);
  }

  void launch() override { graph_.replay(); }

 private:
  at::cuda::CUDAGraph graph_;
};

}  // namespace

std::unique_ptr<CudaGraph> make_cuda_graph() { return std::make_unique<TorchCudaGraph>(); }

}  // namespace candor
