#pragma once

#include "ops/boxes/arithmetic.h"

namespace candor::ops::boxes {

// One implementation of the kernels of ops/boxes.h, on raw memory. Each function overwrites all of its last argument.
// `stream` is the CUDA stream, or null on the CPU. The CUDA functions throw std::runtime_error if a launch fails.
struct Passes {
  void (*pool)(void* stream, const PoolingShape& shape, const float* maps, const Region* regions, float* pooled);
  void (*spread)(void* stream, const PoolingShape& shape, const float* gradient, const Region* regions,
                 float* map_gradient);
  void (*suppress)(void* stream, const Box* boxes, int count, float threshold, int most, float* alive);
  void (*overlap)(void* stream, const Box* a, int a_count, const Box* b, int b_count, float* overlaps);
  void (*find_largest)(void* stream, const BinShape& shape, const float* maps, const Region* regions, float* cells);
};

// The CPU implementation. It is multithreaded, and uses the widest SIMD vectors that the processor has.
const Passes& vector_passes();
// The CUDA implementation, or null in a build without a CUDA compiler.
const Passes* cuda_passes();

}  // namespace candor::ops::boxes
