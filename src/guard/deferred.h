#pragma once

#include "guard/bounds.h"

// Range checks on a GPU. A bad index would trigger a device-side assert, and reading each index would synchronize. So
// the kernel gets clamped values, and the originals are checked later in one synchronization.
namespace candor::guard {

// Replaces the bounded argument by a clamped copy. It synchronizes only if many checks are pending.
void defer(const Call& call, const Bound& bound, c10::IValue* arguments);

// Calls `report` at the next flush if the one-element tensor `failed` is true.
void defer(at::Tensor failed, std::function<void()> report);

// Runs the pending checks, and throws StopProgram for a value that a kernel would have refused. If `number` is defined,
// its value is read in the same synchronization and returned.
double flush_deferred(const at::Tensor& number = {});

// Call this before reading memory that another stream may still be writing.
void wait_for_all_streams(const at::Device& device);

}  // namespace candor::guard
