#include "ops/cuda/stream.h"

#include <c10/cuda/CUDAStream.h>

namespace candor::ops {

void* current_cuda_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

}  // namespace candor::ops
