#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <type_traits>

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
  if (index < plane_count(shape)) spread_over_plane(index, gradient, regions, shape, map_gradient);
}

__global__ void overlap_kernel(const Box* a, const Box* b, int b_count, int64_t count, float* overlaps) {
  const int64_t index = thread_index();
  if (index < count) overlaps[index] = iou_of(a[index / b_count], b[index % b_count]);
}

__global__ void largest_kernel(BinShape shape, const float* maps, const Region* regions, float* cells) {
  const int64_t index = thread_index();
  if (index < bin_count(shape)) cells[index] = largest_cell_at(index, maps, regions, shape);
}

// NMS runs in one block, since each kept box must suppress others before the next is known. No thread skips a barrier.
__global__ void suppress_kernel(const Box* boxes, int count, float threshold, int most, float* alive) {
  const auto thread = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  for (int i = thread; i < count; i += threads) alive[i] = is_sound(boxes[i]) ? 1 : 0;
  __syncthreads();
  int next = 0;
  for (int kept = 0; next < count && kept < most; ++next) {
    if (alive[next] == 0) continue;
    ++kept;
    suppress_overlapping(next, thread, threads, boxes, count, threshold, alive);
    __syncthreads();
  }
  for (int i = next + thread; i < count; i += threads) alive[i] = 0;
}

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// Launches `count` threads, if there are any: CUDA rejects an empty grid with "invalid configuration argument".
template <class... Parameters>
void launch(void (*kernel)(Parameters...), void* stream, int64_t count, int most_threads,
            std::type_identity_t<Parameters>... arguments) {
  if (count == 0) return;
  cudaFuncAttributes limits{};
  require(cudaFuncGetAttributes(&limits, kernel));
  const auto threads = static_cast<unsigned>(std::min(most_threads, limits.maxThreadsPerBlock));
  std::array<void*, sizeof...(arguments)> addresses = {static_cast<void*>(&arguments)...};
  require(cudaLaunchKernel(kernel, dim3{static_cast<unsigned>((count + threads - 1) / threads)}, dim3{threads},
                           addresses.data(), 0, static_cast<cudaStream_t>(stream)));
}

void find_largest(void* stream, const BinShape& shape, const float* maps, const Region* regions, float* cells) {
  launch(largest_kernel, stream, bin_count(shape), kThreads, shape, maps, regions, cells);
}

void pool(void* stream, const PoolingShape& shape, const float* maps, const Region* regions, float* pooled) {
  launch(pool_kernel, stream, pooled_count(shape), kThreads, shape, maps, regions, pooled);
}

void spread(void* stream, const PoolingShape& shape, const float* gradient, const Region* regions,
            float* map_gradient) {
  launch(spread_kernel, stream, plane_count(shape), kThreads, shape, gradient, regions, map_gradient);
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
  static const Passes passes{pool, spread, suppress, overlap, find_largest};
  return &passes;
}

}  // namespace candor::ops::boxes
