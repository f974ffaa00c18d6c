#pragma once

#include <cstdint>

// One LSTM time step for one sequence. `gates` is [4, width], in the order input, forget, candidate, output. NaN and
// Inf propagate.
namespace candor::ops {

// The forward pass. It replaces the pre-activations in `gates` with activations, and updates `cell` in place.
void advance_cell(int64_t width, float* gates, float* cell, float* output);

struct CellGradients {
  const float* output = nullptr;
  float* cell = nullptr;  // in: the gradient of the new cell state; out: that of the previous one
  float* gate_sums = nullptr;
};

void reverse_cell(int64_t width, const float* gates, const float* cell_before, const CellGradients& gradients);

}  // namespace candor::ops
