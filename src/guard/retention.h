#pragma once

#include "guard/report.h"

// Memory that grows with every step, because the program keeps each step's graph.
namespace candor::guard {

// A new batch, or in a program with no DataLoader, a new step.
void begin_iteration();
// Takes the first node of each iteration from these operations: it lives as long as any of that graph does.
void sample_graph(const Call& call, const Record& record);
// Graphs that this backward pass goes through were kept for a reason.
void check_retention(const at::Tensor& root, bool fills_gradients);
void report_retention();

}  // namespace candor::guard
