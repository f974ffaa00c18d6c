#pragma once

#include <cstdint>

// One step of one sequence through an LSTM's cells. Its gates are four runs of `width`: input, forget, candidate and
// output. What is not finite stays so.
namespace candor::ops {

// Turns `gates` from sums into activations, and advances `cell`.
void advance_cell(int64_t width, float* gates, float* cell, float* output);

struct CellGradients {
  const float* output = nullptr;
  float* cell = nullptr;  // of the cell after the step; becomes that of the cell before it
  float* gate_sums = nullptr;
};

void reverse_cell(int64_t width, const float* gates, const float* cell_before, const CellGradients& gradients);

}  // namespace candor::ops
