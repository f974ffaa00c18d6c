#pragma once

#include "guard/operation.h"

namespace candor::guard {

// For each new shape, runs the kernel on random operands and compares it with the same operator in float64 on the CPU,
// which takes another code path. The program's tensors and random numbers are not touched. Takes the GIL itself.
void verify_once(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, const Call& call);

}  // namespace candor::guard
