#include "ranks/backends.h"

#include <cstdlib>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace candor::ranks {

MakeGroup nccl_maker() {
  return [](const c10::intrusive_ptr<c10d::Store>& store, int rank, int count,
            std::chrono::milliseconds timeout) -> c10::intrusive_ptr<c10d::Backend> {
    // Otherwise libtorch would abort the process when a rank is lost, before candor can say which one.
    for (const char* name : {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "TORCH_NCCL_ENABLE_MONITORING"}) ::setenv(name, "0", 0);
    auto options = c10d::ProcessGroupNCCL::Options::create();
    options->timeout = timeout;
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, count, options);
  };
}

}  // namespace candor::ranks
