#pragma once

namespace c10::cuda::CUDACachingAllocator {

// The simulated allocator keeps nothing.
inline void emptyCache() {}  // NOLINT(readability-identifier-naming)

}  // namespace c10::cuda::CUDACachingAllocator
