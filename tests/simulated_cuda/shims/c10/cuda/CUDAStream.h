#pragma once

#include "device.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace c10::cuda {

// A stream's handle is its clock.
struct CUDAStream {
  [[nodiscard]] void* stream() const { return &simulated::clock_of(own); }

  Stream own;
};

inline CUDAStream getCurrentCUDAStream() { return {simulated::current_stream(simulated::current_device())}; }

}  // namespace c10::cuda
// NOLINTEND(readability-identifier-naming)
