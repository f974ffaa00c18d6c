#pragma once

namespace candor::ops {

// The cudaStream_t on which libtorch launches for this thread's device. Null with a libtorch that has no CUDA.
void* current_cuda_stream();

}  // namespace candor::ops
