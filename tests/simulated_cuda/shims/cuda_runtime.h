// With this, a C++ compiler takes candor's own CUDA source.
#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "grid.h"

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*)
#define __global__
#define __device__

using dim3 = simulated::Extent;
using cudaStream_t = void*;
enum cudaError_t : std::uint8_t { cudaSuccess, cudaErrorInvalidConfiguration };
struct cudaFuncAttributes {
  int maxThreadsPerBlock = 0;
};

inline const dim3& threadIdx = simulated::place().thread;
inline const dim3& blockIdx = simulated::place().block;
inline const dim3& blockDim = simulated::place().threads;

inline void __syncthreads() { simulated::await_block(); }
inline const char* cudaGetErrorString(cudaError_t /*error*/) { return "invalid configuration argument"; }

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel* /*kernel*/) {
  attributes->maxThreadsPerBlock = simulated::kMostThreads;
  return cudaSuccess;
}

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  if (blocks.x == 0 || threads.x == 0 || threads.x > simulated::kMostThreads) return cudaErrorInvalidConfiguration;
  const auto next = [&]<class T>() { return simulated::as_kernel_sees(*static_cast<T*>(*arguments++)); };
  const std::tuple<Parameters...> values{next.template operator()<Parameters>()...};
  simulated::run_grid(stream, blocks, threads, [=] { std::apply(kernel, values); });
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*)
