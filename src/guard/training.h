#pragma once

#include "guard/state.h"

// Python calls these at the events of a training loop.
namespace candor::guard {

void on_batch(int64_t batch, const std::vector<at::Tensor>& tensors);
// `fills_gradients` is false for autograd.grad().
void on_backward(const std::vector<at::Tensor>& roots, bool fills_gradients);
// This runs just before the update. `may_skip` means that the optimizer itself skips steps whose gradients overflowed.
void on_step(int64_t optimizer, const std::vector<at::Tensor>& parameters, bool may_skip);
void on_exit(bool has_failed);

// Finds the last step() of the optimizer that has a parameter of this size and version.
std::optional<CallSite> step_that_changed(int64_t elements, int64_t version);

}  // namespace candor::guard
