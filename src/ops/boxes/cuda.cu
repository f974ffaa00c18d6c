#include <cuda_runtime.h>

#include <stdexcept>

#include "ops/boxes/passes.h"

namespace candor::ops::boxes {
namespace {

constexpr int kThreads = 256;
constexpr int kSuppressingThreads = 1024;

__device__ int64_t thread_index() { return (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; }

__global__ void pool_kernel(PoolingShape shape, const float* maps, const Region* regions, float* pooled) {
  const int64_t index = thread_index();
  if (index < pooled_count(shape)) pooled[index] = pooled_at(index, maps, regions, shape);
}

__global__ void spread_kernel(PoolingShape shape, const float* gradient, const Region* regions, float* map_gradient) {
  const int64_t index = thread_index();
  if (index < map_count(shape)) map_gradient[index] = map_gradient_at(index, gradient, regions, shape);
}

__global__ void overlap_kernel(const Box* a, const Box* b, int b_count, int64_t count, float* overlaps) {
  const int64_t index = thread_index();
  if (index < count) overlaps[index] = overlap_of(a[index / b_count], b[index % b_count]);
}

// One block: each survivor must have struck before the next is known. Every thread takes the same path.
__global__ void suppress_kernel(const Box* boxes, int count, float threshold, int most, float* alive) {
  const auto thread = static_cast<int>(threadIdx.x);
  for (int i = thread; i < count; i += kSuppressingThreads) alive[i] = is_sound(boxes[i]) ? 1 : 0;
  __syncthreads();
  int next = 0;
  for (int kept = 0; next < count && kept < most; ++next) {
    if (alive[next] == 0) continue;
    ++kept;
    strike_out(next, thread, kSuppressingThreads, boxes, count, threshold, alive);
    __syncthreads();
  }
  for (int i = next + thread; i < count; i += kSuppressingThreads) alive[i] = 0;
}

// A grid of no blocks is CUDA's "invalid configuration argument", so with nothing to do there is no launch.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), void* stream, int64_t count, int threads, Arguments... arguments) {
  if (count == 0) return;
  kernel<<<static_cast<unsigned>((count + threads - 1) / threads), threads, 0, static_cast<cudaStream_t>(stream)>>>(
      arguments...);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(error));
}

void pool(void* stream, const PoolingShape& shape, const float* maps, const Region* regions, float* pooled) {
  launch(pool_kernel, stream, pooled_count(shape), kThreads, shape, maps, regions, pooled);
}

void spread(void* stream, const PoolingShape& shape, const float* gradient, const Region* regions,
            float* map_gradient) {
  launch(spread_kernel, stream, map_count(shape), kThreads, shape, gradient, regions, map_gradient);
}

void suppress(void* stream, const Box* boxes, int count, float threshold, int most, float* alive) {
  launch(suppress_kernel, stream, count > 0 ? 1 : 0, kSuppressingThreads, boxes, count, threshold, most, alive);
}

void overlap(void* stream, const Box* a, int a_count, const Box* b, int b_count, float* overlaps) {
  const int64_t count = int64_t{a_count} * b_count;
  launch(overlap_kernel, stream, count, kThreads, a, b, b_count, count, overlaps);
}

}  // namespace

const Passes* cuda_passes() {
  static const Passes passes{pool, spread, suppress, overlap};
  return &passes;
}

}  // namespace candor::ops::boxes
