#include "tasks/generate/model.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "nn/export.h"
#include "ops/random.h"
#include "ops/sequence.h"

namespace candor::generate {
namespace {

constexpr uint64_t kLeastPaddedLength = 32;

std::string lstm_name(std::string_view stack, std::string_view part, int64_t layer) {
  return fmt::format("{}.lstm.{}_l{}", stack, part, layer);
}

Tensor lengths_of(const Tensor& tokens) { return tokens.ne(kPadding).sum(1); }

// Shifts the replies right and puts <go> first, which gives the decoder's input for teacher forcing.
Tensor after_go(const Tensor& replies) { return at::constant_pad_nd(replies, {1, -1}, kGo); }

class Seq2SeqModel final : public Model {
 public:
  // The parameters have PyTorch's names and initialisation.
  explicit Seq2SeqModel(Spec spec) : spec_(std::move(spec)), net_(spec_.architecture, parameters) {
    const int64_t width = spec_.architecture.hidden_size;
    declare_stack("encoder");
    declare_stack("decoder");
    if (spec_.architecture.attention) declare_linear("attention", 2 * width, width);
    declare_linear("head", width, spec_.vocabulary.rows());
  }

  [[nodiscard]] Tensors forward(const Tensors& batch, const nn::StepContext& context) const override {
    return {net_.token_losses(batch[0], batch[1], context)};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const auto tokens = (context.on_host != nullptr ? *context.on_host : batch)[1].ne(kPadding).sum().item<int64_t>();
    Tensors inputs = batch;
    // The dropout mask depends on a token's place in the whole batch, so all ranks pad to the same length.
    if (context.peers != nullptr && spec_.architecture.dropout > 0) {
      const Shape lengths = context.peers->largest({batch[0].size(1), batch[1].size(1)});
      for (const int side : {0, 1})
        inputs[side] = at::constant_pad_nd(batch[side], {0, lengths[side] - batch[side].size(1)}, kPadding);
    }
    return {.sum = forward(inputs, context)[0].sum(),
            .count = tokens,
            .used_rows = {{"encoder.embedding.weight", batch[0]}, {"decoder.embedding.weight", after_go(batch[1])}}};
  }

  void export_graph(const Request& /*request*/, onnx::Graph& graph) const override {
    export_seq2seq(spec_, parameters, graph);
  }

 private:
  void declare_uniform(std::string name, const Shape& shape, int64_t inputs) {
    const double bound = 1 / std::sqrt(static_cast<double>(inputs));
    const auto draw = [=](Rng rng) { return ops::random_uniform(shape, -bound, bound, rng); };
    parameters.declare({.name = std::move(name), .shape = shape, .initial_value = draw});
  }

  void declare_linear(const std::string& name, int64_t inputs, int64_t outputs) {
    declare_uniform(name + ".weight", {outputs, inputs}, inputs);
    declare_uniform(name + ".bias", {outputs}, inputs);
  }

  void declare_stack(const std::string& stack) {
    const int64_t width = spec_.architecture.hidden_size;
    const Shape shape = {spec_.vocabulary.rows(), width};
    const auto draw = [=](Rng rng) {
      Tensor table = ops::random_normal(shape, 1, rng);
      table[kPadding].zero_();
      return table;
    };
    parameters.declare({.name = stack + ".embedding.weight", .shape = shape, .initial_value = draw});
    for (int64_t index = 0; index < spec_.architecture.layers; ++index) {
      declare_uniform(lstm_name(stack, "weight_ih", index), {4 * width, width}, width);
      declare_uniform(lstm_name(stack, "weight_hh", index), {4 * width, width}, width);
      declare_uniform(lstm_name(stack, "bias_ih", index), {4 * width}, width);
    }
  }

  Spec spec_;
  Seq2Seq net_;
};

}  // namespace

std::unique_ptr<Model> build_model(Spec spec) { return std::make_unique<Seq2SeqModel>(std::move(spec)); }

Tensor padded(const Tensors& sequences, int64_t longest) {
  uint64_t length = kLeastPaddedLength;
  for (const Tensor& sequence : sequences) length = std::max<uint64_t>(length, sequence.numel());
  Tensor batch = at::zeros({std::ssize(sequences), std::min<int64_t>(longest, std::bit_ceil(length))}, at::kLong);
  for (int64_t row = 0; const Tensor& sequence : sequences) batch[row++].narrow(0, 0, sequence.numel()).copy_(sequence);
  return batch;
}

Tensor prompt_tensor(const Tokens& prompt) { return at::tensor(Tokens(prompt.rbegin(), prompt.rend())); }

const Tensor& Seq2Seq::weight(std::string_view name) const { return nn::parameter_named(parameters_, name).value; }

Tensor Seq2Seq::drop(const Tensor& input, const std::string& layer, const nn::StepContext& context) const {
  if (!context.training || net_.dropout == 0) return input;
  return ops::dropout(context.at(layer), input, net_.dropout, context.rng_for(layer, input));
}

Tensor Seq2Seq::run(const std::string& stack, const Tensor& tokens, const Tensor& lengths, Tensors& states,
                    const nn::StepContext& context) const {
  std::string name = stack + ".embedding";
  Tensor outputs =
      context.tap(name, ops::embedding(context.at(name), weight(name + ".weight"), tokens)).to(context.precision);
  for (int64_t index = 0; index < net_.layers; ++index) {
    const auto part = [&](const char* which) { return weight(lstm_name(stack, which, index)); };
    name = fmt::format("{}.lstm_l{}", stack, index);
    const ops::LstmResult result = ops::lstm(context.at(name), drop(outputs, name, context), lengths, states[index],
                                             {part("weight_ih"), part("weight_hh"), part("bias_ih")});
    outputs = context.tap(name, result.outputs);
    states[index] = result.state;
  }
  return outputs;
}

Seq2Seq::DecoderState Seq2Seq::encode(const Tensor& prompts, const nn::StepContext& context) const {
  const Tensor blank = at::zeros({prompts.size(0), 2, net_.hidden_size}, prompts.options().dtype(context.precision));
  DecoderState state{.states = Tensors(net_.layers, blank), .memory_lengths = lengths_of(prompts)};
  state.memory = run("encoder", context.tap("input", prompts), state.memory_lengths, state.states, context);
  return state;
}

// This is Luong's global attention, with scaled dot products and without input feeding.
Tensor Seq2Seq::decode(const Tensor& tokens, const Tensor& lengths, DecoderState& state,
                       const nn::StepContext& context) const {
  Tensor outputs = run("decoder", tokens, lengths, state.states, context);
  if (net_.attention) {
    const ops::Site site = context.at("attention");
    const Tensor recalled = ops::attention(site, outputs, state.memory, state.memory_lengths);
    outputs = context.tap(site.layer, ops::tanh_layer(site, at::cat({recalled, outputs}, 2), lengths,
                                                      weight("attention.weight"), weight("attention.bias")));
  }
  return drop(outputs, "head", context);
}

Tensor Seq2Seq::token_losses(const Tensor& prompts, const Tensor& replies, const nn::StepContext& context) const {
  DecoderState state = encode(prompts, context);
  const Tensor outputs = decode(after_go(replies), lengths_of(replies), state, context);
  return context.tap(
      "loss", ops::token_losses(context.at("head"), outputs, replies, weight("head.weight"), weight("head.bias")));
}

Tensor Seq2Seq::advance(const Tensor& tokens, DecoderState& state, const nn::StepContext& context) const {
  const Tensor outputs = decode(tokens.unsqueeze(1), at::ones_like(tokens), state, context).squeeze(1);
  return ops::token_log_probabilities(context.at("head"), outputs, weight("head.weight"), weight("head.bias"));
}

}  // namespace candor::generate
