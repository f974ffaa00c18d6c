#pragma once

#include "ops/sequence.h"

namespace candor::ops {

// The LSTM on the CPU, over the real tokens alone. Differentiable. The result is [N, T + 2, H]: the outputs, and then
// the last state.
Tensor packed_lstm(const Tensor& input, const Tensor& lengths, const Tensor& state, const LstmParameters& parameters);

}  // namespace candor::ops
