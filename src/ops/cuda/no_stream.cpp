#include "ops/cuda/stream.h"

namespace candor::ops {

void* current_cuda_stream() { return nullptr; }

}  // namespace candor::ops
