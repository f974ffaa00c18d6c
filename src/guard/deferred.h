#pragma once

#include <functional>

#include "guard/bounds.h"

// Bounds on a GPU, where a bad index would end the CUDA context and a look at each one would stall it.
// The kernel gets values that are safe, and the originals are judged later, all with one wait.
namespace candor::guard {

// Replaces the bounded argument among `arguments`. Does not wait for the device, unless many checks are open.
void defer(const Call& call, const Bound& bound, c10::IValue* arguments);

// Calls `judge` when the checks are next settled, if the one element of `tripped` is true by then.
void defer(at::Tensor tripped, std::function<void()> judge);

// Judges the open checks. Throws Stop for a value that a kernel would have refused. With the same wait it reads the one
// element of `number`, if there is one.
double settle_deferred(const at::Tensor& number = {});

// Whether a check is open that no backward pass made. Those only use the forward pass's indices again.
bool is_forward_check_open();

// Before a look at what other streams may still be writing.
void wait_for_all_streams(const at::Device& device);

}  // namespace candor::guard
