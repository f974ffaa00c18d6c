// Kernels that process each token of a batch independently.
#include <ATen/TensorOperators.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include "ops/head_losses.h"
#include "ops/kernels.h"
#include "ops/product.h"
#include "ops/random.h"
#include "ops/sequence.h"
#include "ops/sequence_reference.h"

namespace candor::ops {
namespace {

Tensor embedding_formula(const Terms& in) { return in[0].rows(in[1].value); }

const Kernel kEmbedding = with_formula<embedding_formula>(
    {.name = "embedding",
     .operand_names = {"weight", "tokens"},
     .library = [](const Shape&, const Tensors& in) { return at::embedding(in[0], in[1], /*padding_idx=*/0); },
     .constrain = [](Tensors& in, Rng rng) { draw_integers(in[1], 1, in[0].size(0) - 1, rng); }});

const Kernel kDropout{.name = "dropout",
                      .operand_names = {"input", "mask"},
                      .library = [](const Shape&, const Tensors& in) { return in[0] * in[1]; },
                      .plain = [](const Shape&, const Tensors& in) { return at::where(in[1], in[0], 0); },
                      .constrain = [](Tensors& in, Rng) { in[1] = in[1].gt(0); }};

// The remaining kernels start with a linear layer, whose operands come first.
enum Operands : std::uint8_t { kInput, kWeight, kBias, kLengths, kTargets = kLengths };

Tensor sums_formula(const Terms& in) { return in[kWeight].times(in[kInput].value) + in[kBias].value; }

// Applies the linear layer to `rows` [M, C], and returns fp32.
Tensor library_sums(const Tensor& rows, const Tensors& in) {
  const at::ScalarType type = rows.scalar_type();
  if (rows.is_cpu()) return affine(rows.to(at::kFloat), in[kWeight], in[kBias], type == at::kBFloat16);
  return at::linear(rows, in[kWeight].to(type), in[kBias].to(type)).to(at::kFloat);
}

// Gathers the real tokens from a padded batch, and scatters their results back among zeros. On a GPU, finding them
// would force a synchronisation, so the padding is computed too.
class RealTokens {
 public:
  explicit RealTokens(Tensor is_token) : is_token_(std::move(is_token)) {
    if (is_token_.is_cpu()) places_ = is_token_.flatten().nonzero().flatten();
  }

  [[nodiscard]] Tensor of(const Tensor& batch) const {
    return places_.defined() ? batch.flatten(0, 1).index_select(0, places_) : batch.flatten(0, 1);
  }

  // Scatters [M, C] back to [N, T, C].
  [[nodiscard]] Tensor padded(const Tensor& rows) const {
    const Tensor all = places_.defined()
                           ? at::zeros({is_token_.numel(), rows.size(1)}, rows.options()).index_copy(0, places_, rows)
                           : at::where(is_token_.flatten().unsqueeze(1), rows, 0);
    return all.unflatten(0, is_token_.sizes());
  }

 private:
  Tensor is_token_;
  Tensor places_;
};

Tensor tanh_formula(const Terms& in) {
  return at::where(within(in[kLengths].value, in[kInput].value.size(1)).unsqueeze(2), sums_formula(in).tanh(), 0);
}

Tensor library_tanh(const Shape& /*settings*/, const Tensors& in) {
  const RealTokens tokens(within(in[kLengths], in[kInput].size(1)));
  return tokens.padded(library_sums(tokens.of(in[kInput]), in).tanh().to(in[kInput].scalar_type()));
}

void constrain_tanh(Tensors& in, Rng rng) {
  scale_by_inputs(in[kWeight]);
  draw_integers(in[kLengths], 1, in[kInput].size(1), rng);
}

const Kernel kTanhLayer = with_formula<tanh_formula>({.name = "tanh layer",
                                                      .operand_names = {"input", "weight", "bias", "lengths"},
                                                      .library = library_tanh,
                                                      .constrain = constrain_tanh,
                                                      .slow_in_emulated_bf16 = true,
                                                      .cancellation_scale = 0.25});

Tensor log_probabilities_formula(const Terms& in) {
  const Tensor sums = sums_formula(in);
  const Tensor shifted = sums - sums.detach().amax(-1, true);
  return shifted - shifted.exp().sum(-1, true).log();
}

const Kernel kLogProbabilities = with_formula<log_probabilities_formula>(
    {.name = "log-softmax head",
     .operand_names = {"input", "weight", "bias"},
     .library = [](const Shape&, const Tensors& in) { return library_sums(in[kInput], in).log_softmax(1); },
     .constrain = [](Tensors& in, Rng) { scale_by_inputs(in[kWeight]); },
     .slow_in_emulated_bf16 = true});

Tensor losses_formula(const Terms& in) {
  const Tensor& targets = in[kTargets].value;
  return at::where(targets.ne(0), -log_probabilities_formula(in).gather(2, targets.unsqueeze(2)).squeeze(2), 0);
}

Tensor library_losses(const Shape& /*settings*/, const Tensors& in) {
  const RealTokens tokens(in[kTargets].ne(0));
  const Tensor rows = tokens.of(in[kInput]);
  const Tensor targets = tokens.of(in[kTargets]);
  const Tensor losses = rows.is_cpu() && rows.numel() > 0
                            ? fused_head_losses(rows, in[kWeight], in[kBias], targets)
                            : at::cross_entropy_loss(library_sums(rows, in), targets, {}, at::Reduction::None);
  return tokens.padded(losses.unsqueeze(1)).squeeze(2);
}

void constrain_losses(Tensors& in, Rng rng) {
  scale_by_inputs(in[kWeight]);
  Tensor lengths = in[kTargets].select(1, 0);
  draw_integers(lengths, 1, in[kTargets].size(1), rng.fork("lengths"));
  draw_integers(in[kTargets], 1, in[kWeight].size(0) - 1, rng);
  in[kTargets].mul_(within(lengths, in[kTargets].size(1)));
}

const Kernel kTokenLosses = with_formula<losses_formula>({.name = "cross-entropy head",
                                                          .operand_names = {"input", "weight", "bias", "targets"},
                                                          .library = library_losses,
                                                          .constrain = constrain_losses,
                                                          .slow_in_emulated_bf16 = true,
                                                          .cancellation_scale = 0.01});

}  // namespace

Tensor embedding(const Site& site, const Tensor& table, const Tensor& tokens) {
  return site.kernels.run(kEmbedding, {}, {table, tokens.contiguous()}, site.layer);
}

Tensor dropout(const Site& site, const Tensor& input, double rate, Rng rng) {
  const Tensor is_kept = random_uniform(input.sizes().vec(), rng, input.device()).ge(rate);
  return site.kernels.run(kDropout, {}, {input.contiguous(), is_kept}, site.layer) / (1 - rate);
}

Tensor tanh_layer(const Site& site, const Tensor& input, const Tensor& lengths, const Tensor& weight,
                  const Tensor& bias) {
  return site.kernels.run(kTanhLayer, {}, {input.contiguous(), weight, bias, lengths}, site.layer);
}

Tensor token_losses(const Site& site, const Tensor& input, const Tensor& targets, const Tensor& weight,
                    const Tensor& bias) {
  return site.kernels.run(kTokenLosses, {}, {input.contiguous(), weight, bias, targets.contiguous()}, site.layer)
      .to(at::kFloat);
}

Tensor token_log_probabilities(const Site& site, const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return site.kernels.run(kLogProbabilities, {}, {input.contiguous(), weight, bias}, site.layer).to(at::kFloat);
}

}  // namespace candor::ops
