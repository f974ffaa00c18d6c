#pragma once

#include "ops/boxes/arithmetic.h"

namespace candor::ops::boxes {

// One way to compute the kernels of ops/boxes.h, on plain memory. Each writes all of its last argument.
// `stream` is CUDA's, and null on the CPU. CUDA's throw std::runtime_error if a launch fails.
struct Passes {
  void (*pool)(void* stream, const PoolingShape& shape, const float* maps, const Region* regions, float* pooled);
  void (*spread)(void* stream, const PoolingShape& shape, const float* gradient, const Region* regions,
                 float* map_gradient);
  void (*suppress)(void* stream, const Box* boxes, int count, float threshold, int most, float* alive);
  void (*overlap)(void* stream, const Box* a, int a_count, const Box* b, int b_count, float* overlaps);
  void (*find_largest)(void* stream, const BinShape& shape, const float* maps, const Region* regions, float* cells);
};

// Threaded, with the widest vectors that the processor has.
const Passes& vector_passes();
// Null in a build that had no CUDA compiler.
const Passes* cuda_passes();

}  // namespace candor::ops::boxes
