#pragma once

#include <optional>
#include <vector>

#include "guard/report.h"

// The events of a training loop, which Python tells us of.
namespace candor::guard {

void on_batch(int64_t batch, const std::vector<at::Tensor>& tensors);
// `fills_gradients` is false for autograd.grad().
void on_backward(const std::vector<at::Tensor>& roots, bool fills_gradients);
// Just before the update. `may_skip`: the optimizer itself drops steps whose gradients overflowed.
void on_step(int64_t optimizer, const std::vector<at::Tensor>& parameters, bool may_skip);
void on_exit(bool has_failed);

struct BackwardPass {
  Operand root;
  RecordId start = 0, previous_start = 0;  // the tape's places
  Site site, previous_site;                // known for some passes only
};
const BackwardPass& backward_pass();

// The last step of the optimizer that has a parameter of this size and version.
std::optional<Site> step_that_changed(int64_t elements, int64_t version);

}  // namespace candor::guard
