#pragma once

namespace candor::ops {

// Returns libtorch's current cudaStream_t for this thread's device, or null if libtorch has no CUDA.
void* current_cuda_stream();

}  // namespace candor::ops
