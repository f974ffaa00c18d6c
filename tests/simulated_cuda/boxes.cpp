// candor's own CUDA source, as C++.
#include "ops/boxes/cuda.cu"  // NOLINT(bugprone-suspicious-include)
