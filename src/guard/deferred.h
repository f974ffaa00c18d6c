#pragma once

#include "guard/bounds.h"

// Bounds on a GPU, where a bad index would end the CUDA context and a look at each one would stall it.
// The kernel gets values that are safe, and the originals are judged later, all with one wait.
namespace candor::guard {

// Replaces the bounded argument among `arguments`. Does not wait for the device, unless many checks are open.
void defer(const Call& call, const Bound& bound, c10::IValue* arguments);

// Judges the open checks. Throws Stop for a value that a kernel would have refused.
void settle_deferred();

}  // namespace candor::guard
