#pragma once

#include <exception>

#include "guard/report.h"

namespace candor::guard {

inline constexpr c10::DispatchKeySet kBelowHook{c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect};

// Scanning a small output costs no more than recording it. float16 overflows anywhere, so it is worth any cost.
inline bool is_cheap_to_scan(const at::Tensor& tensor) {
  constexpr int64_t kMostElements = 16384;
  return tensor.numel() <= kMostElements || tensor.scalar_type() == at::kHalf;
}

// Puts a kernel in front of every ATen operator that is worth watching. It is registered on BackendSelect, which is on
// in every thread and lies between autograd and the device.
void install_hook();

// The guard's own bugs must not end the program, nor pass unseen. Takes the GIL itself.
void note_own_failure(const std::exception& error);

template <class Work>
void shielded(const Work& work) {
  try {
    work();
  } catch (const Stop&) {
    throw;
  } catch (const std::exception& error) {
    note_own_failure(error);
  }
}

}  // namespace candor::guard
