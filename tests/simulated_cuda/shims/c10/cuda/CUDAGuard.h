#pragma once

#include <c10/core/StreamGuard.h>

#include "device.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace c10::cuda {

using CUDAStreamGuard = StreamGuard;

inline Stream getStreamFromPool() { return simulated::new_stream(simulated::current_device()); }
inline void device_synchronize() { simulated::wait_for_all("device"); }

}  // namespace c10::cuda
// NOLINTEND(readability-identifier-naming)
