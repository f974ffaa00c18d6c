#pragma once

#include "ops/ops.h"

// The front for kernels on sequences. A batch is [N, T, C] in fp32 or bf16, padded at the end, beside its int64
// `lengths` [N]. On the CPU padding is not computed, so a few generous values of T serve every batch, and few shapes
// need verifying. Parameters are fp32, and a weight is [outputs, inputs].
namespace candor::ops {

// The rows of `table` for int64 `tokens` [N, T], in fp32. Token 0 is padding, and its row gets no gradient.
Tensor embedding(const Site& site, const Tensor& table, const Tensor& tokens);

// Zeroes a share `rate` of the elements, as `rng` alone decides, and scales the rest up.
Tensor dropout(const Site& site, const Tensor& input, double rate, Rng rng);

// The gates are in PyTorch's order: input, forget, candidate, output.
struct LstmParameters {
  Tensor input_weight, recurrent_weight, bias;
};

struct LstmResult {
  Tensor outputs;  // [N, T, H], and zero in the padding
  Tensor state;    // [N, 2, H]: the output and the cell after each sequence's own last step
};

LstmResult lstm(const Site& site, const Tensor& input, const Tensor& lengths, const Tensor& state,
                const LstmParameters& parameters);

// For each of `queries` [N, T, C], a mean of `memory` [N, S, C], weighted by the softmax of their scaled dot products.
// `lengths` are the memory's, and at least 1.
Tensor attention(const Site& site, const Tensor& queries, const Tensor& memory, const Tensor& lengths);

// A linear layer and tanh, and zero in the padding.
Tensor tanh_layer(const Site& site, const Tensor& input, const Tensor& lengths, const Tensor& weight,
                  const Tensor& bias);

// A linear layer, and its cross-entropy with int64 `targets` [N, T]. That is zero where the target is padding.
Tensor token_losses(const Site& site, const Tensor& input, const Tensor& targets, const Tensor& weight,
                    const Tensor& bias);

// A linear layer and log-softmax, from [N, C].
Tensor token_log_probabilities(const Site& site, const Tensor& input, const Tensor& weight, const Tensor& bias);

}  // namespace candor::ops
