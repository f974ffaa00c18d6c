#pragma once

#include "ops/ops.h"

// Operations on sequences. A batch is [N, T, C] in fp32 or bf16, padded at the end, with int64 `lengths` [N]. The CPU
// kernels skip padding, so a few generous values of T serve every batch, and few shapes need verifying. Parameters are
// fp32, and a weight is [outputs, inputs].
namespace candor::ops {

// Looks up int64 `tokens` [N, T] in `table`, in fp32. Token 0 is padding, and its row gets no gradient.
Tensor embedding(const Site& site, const Tensor& table, const Tensor& tokens);

// Zeroes each element with probability `rate`, and divides the rest by 1 - rate. The mask depends only on `rng`.
Tensor dropout(const Site& site, const Tensor& input, double rate, Rng rng);

// The gates are in PyTorch's order: input, forget, candidate, output.
struct LstmParameters {
  Tensor input_weight, recurrent_weight, bias;
};

struct LstmResult {
  Tensor outputs;  // [N, T, H], and zero in the padding
  Tensor state;    // [N, 2, H]: the hidden and cell states after each sequence's last token
};

LstmResult lstm(const Site& site, const Tensor& input, const Tensor& lengths, const Tensor& state,
                const LstmParameters& parameters);

// Scaled dot-product attention of `queries` [N, T, C] over `memory` [N, S, C], which is both keys and values. `lengths`
// are those of the memory, and must be at least 1.
Tensor attention(const Site& site, const Tensor& queries, const Tensor& memory, const Tensor& lengths);

// Applies a linear layer and tanh. The result is zero in the padding.
Tensor tanh_layer(const Site& site, const Tensor& input, const Tensor& lengths, const Tensor& weight,
                  const Tensor& bias);

// Applies a linear layer, and returns its cross-entropy with int64 `targets` [N, T]. Padding has a loss of zero.
Tensor token_losses(const Site& site, const Tensor& input, const Tensor& targets, const Tensor& weight,
                    const Tensor& bias);

// Applies a linear layer and log-softmax to `input` [N, C].
Tensor token_log_probabilities(const Site& site, const Tensor& input, const Tensor& weight, const Tensor& bias);

}  // namespace candor::ops
