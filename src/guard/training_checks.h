#pragma once

#include "guard/state.h"

// The checks that the events in training.h run.
namespace candor::guard {

// loss_checks.cpp and loss_broadcast.cpp. They look at the records after `start`.
void check_loss_graph(const Operand& loss, RecordId start);
void check_broadcasts(const Operand& loss, RecordId start);

// gradient_flow.cpp. `stalled` describes an optimizer whose steps change nothing. It is reported if nothing else is.
void track_backward(const at::Tensor& root, const BackwardPass& pass);
void track_step(const std::vector<at::Tensor>& parameters, const CallSite& site, int64_t step);
void report_untrained(const std::optional<Diagnosis>& stalled, bool has_stepped);

// leaf_checks.cpp. Detects a manual update that never clears .grad, and a layer that is built in each forward pass.
void check_leaves(const std::vector<at::Tensor>& leaves, const BackwardPass& pass);

// graph_leak.cpp. An iteration is a batch, or an optimizer step in a program with no DataLoader.
void begin_iteration();
// Remembers the first autograd node of each iteration, which lives as long as any part of its graph does.
void sample_graph(const Call& call, const Record& record);
// Old graphs are not a leak if this backward pass goes through them.
void check_graph_leak(const at::Tensor& root, bool fills_gradients);
void report_graph_leak();

}  // namespace candor::guard
