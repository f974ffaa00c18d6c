#include "device/cuda_graph.h"

namespace candor {

std::unique_ptr<CudaGraph> make_cuda_graph() { return nullptr; }

}  // namespace candor
