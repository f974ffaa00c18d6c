#include "recipes/chat/model.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/random.h"
#include "ops/sequence.h"

namespace candor::chat {
namespace {

constexpr uint64_t kLeastPaddedLength = 32;

Tensor lengths_of(const Tensor& tokens) { return tokens.ne(kPadding).sum(1); }

// What the decoder reads while it learns to give `replies`.
Tensor after_go(const Tensor& replies) { return at::constant_pad_nd(replies, {1, -1}, kGo); }

}  // namespace

Tensor padded(const Tensors& sequences, int64_t longest) {
  uint64_t length = kLeastPaddedLength;
  for (const Tensor& sequence : sequences) length = std::max<uint64_t>(length, sequence.numel());
  Tensor batch = at::zeros({std::ssize(sequences), std::min<int64_t>(longest, std::bit_ceil(length))}, at::kLong);
  for (int64_t row = 0; const Tensor& sequence : sequences) batch[row++].narrow(0, 0, sequence.numel()).copy_(sequence);
  return batch;
}

Tensor prompt_tensor(const Tokens& prompt) { return at::tensor(Tokens(prompt.rbegin(), prompt.rend())); }

// Every parameter starts as in PyTorch.
Seq2Seq::Seq2Seq(const Spec& spec) : net_(spec.architecture) {
  encoder_ = declare_side("encoder", spec.vocabulary.rows());
  decoder_ = declare_side("decoder", spec.vocabulary.rows());
  if (net_.attention) attention_ = declare_affine("attention", 2 * net_.hidden_size, net_.hidden_size);
  head_ = declare_affine("head", net_.hidden_size, spec.vocabulary.rows());
}

const nn::Parameter* Seq2Seq::declare_uniform(std::string name, const Shape& shape, int64_t inputs) {
  const double bound = 1 / std::sqrt(static_cast<double>(inputs));
  const auto draw = [=](Rng rng) { return ops::random_uniform(shape, -bound, bound, rng); };
  return &parameters.declare({.name = std::move(name), .shape = shape, .initial_value = draw});
}

Seq2Seq::Affine Seq2Seq::declare_affine(const std::string& name, int64_t inputs, int64_t outputs) {
  return {declare_uniform(name + ".weight", {outputs, inputs}, inputs),
          declare_uniform(name + ".bias", {outputs}, inputs)};
}

Seq2Seq::Side Seq2Seq::declare_side(const std::string& name, int64_t rows) {
  const int64_t width = net_.hidden_size;
  const auto draw = [=](Rng rng) {
    Tensor table = ops::random_normal({rows, width}, 1, rng);
    table[kPadding].zero_();
    return table;
  };
  Side side{name,
            &parameters.declare({.name = name + ".embedding.weight", .shape = {rows, width}, .initial_value = draw})};
  for (int64_t index = 0; index < net_.layers; ++index) {
    const auto declare = [&](const char* part, const Shape& shape) {
      return declare_uniform(fmt::format("{}.lstm.{}_l{}", name, part, index), shape, width);
    };
    LstmLayer& layer = side.layers.emplace_back();
    layer.input.weight = declare("weight_ih", {4 * width, width});
    layer.recurrent_weight = declare("weight_hh", {4 * width, width});
    layer.input.bias = declare("bias_ih", {4 * width});
  }
  return side;
}

Tensor Seq2Seq::drop(const Tensor& input, const std::string& layer, const nn::StepContext& context) const {
  if (!context.training || net_.dropout == 0) return input;
  return ops::dropout(context.at(layer), input, net_.dropout, context.rng_for(layer, input));
}

Tensor Seq2Seq::run(const Side& side, const Tensor& tokens, const Tensor& lengths, Tensors& states,
                    const nn::StepContext& context) const {
  std::string name = side.name + ".embedding";
  Tensor outputs =
      context.tap(name, ops::embedding(context.at(name), side.embedding->value, tokens)).to(context.precision);
  for (size_t index = 0; index < side.layers.size(); ++index) {
    const LstmLayer& layer = side.layers[index];
    name = fmt::format("{}.lstm_l{}", side.name, index);
    const ops::LstmResult result =
        ops::lstm(context.at(name), drop(outputs, name, context), lengths, states[index],
                  {layer.input.weight->value, layer.recurrent_weight->value, layer.input.bias->value});
    outputs = context.tap(name, result.outputs);
    states[index] = result.state;
  }
  return outputs;
}

Seq2Seq::Thought Seq2Seq::encode(const Tensor& prompts, const nn::StepContext& context) const {
  const Tensor blank = at::zeros({prompts.size(0), 2, net_.hidden_size}, prompts.options().dtype(context.precision));
  Thought thought{.states = Tensors(net_.layers, blank), .memory_lengths = lengths_of(prompts)};
  thought.memory = run(encoder_, context.tap("input", prompts), thought.memory_lengths, thought.states, context);
  return thought;
}

// The attention is Luong's global one, with scaled dot products, and is not fed back into the LSTM.
Tensor Seq2Seq::decode(const Tensor& tokens, const Tensor& lengths, Thought& thought,
                       const nn::StepContext& context) const {
  Tensor outputs = run(decoder_, tokens, lengths, thought.states, context);
  if (net_.attention) {
    const ops::Site site = context.at("attention");
    const Tensor recalled = ops::attention(site, outputs, thought.memory, thought.memory_lengths);
    outputs = context.tap(site.layer, ops::tanh_layer(site, at::cat({recalled, outputs}, 2), lengths,
                                                      attention_.weight->value, attention_.bias->value));
  }
  return drop(outputs, "head", context);
}

Tensors Seq2Seq::forward(const Tensors& batch, const nn::StepContext& context) const {
  const Tensor& replies = batch[1];
  Thought thought = encode(batch[0], context);
  const Tensor outputs = decode(after_go(replies), lengths_of(replies), thought, context);
  return {context.tap("loss",
                      ops::token_losses(context.at("head"), outputs, replies, head_.weight->value, head_.bias->value))};
}

Losses Seq2Seq::loss(const Tensors& batch, const nn::StepContext& context) const {
  const auto tokens = (context.on_host != nullptr ? *context.on_host : batch)[1].ne(kPadding).sum().item<int64_t>();
  Tensors inputs = batch;
  // What is dropped depends on a token's place in the whole batch, and so on the longest row of any rank.
  if (context.peers != nullptr && net_.dropout > 0) {
    const Shape lengths = context.peers->largest({batch[0].size(1), batch[1].size(1)});
    for (const int side : {0, 1})
      inputs[side] = at::constant_pad_nd(batch[side], {0, lengths[side] - batch[side].size(1)}, kPadding);
  }
  return {.sum = forward(inputs, context)[0].sum(),
          .count = tokens,
          .used_rows = {{encoder_.embedding->name, batch[0]}, {decoder_.embedding->name, after_go(batch[1])}}};
}

Tensor Seq2Seq::advance(const Tensor& tokens, Thought& thought, const nn::StepContext& context) const {
  const Tensor outputs = decode(tokens.unsqueeze(1), at::ones_like(tokens), thought, context).squeeze(1);
  return ops::token_log_probabilities(context.at("head"), outputs, head_.weight->value, head_.bias->value);
}

}  // namespace candor::chat
