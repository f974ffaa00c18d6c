#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <cmath>

#include "nn/export.h"
#include "tasks/generate/model.h"
#include "tasks/generate/replies.h"

namespace candor::generate {
namespace {

using onnx::Element;

// Sequences are [T, N, C] here, as ONNX's LSTM has them.
class Seq2SeqGraph {
 public:
  Seq2SeqGraph(const Architecture& net, const nn::Parameters& parameters, onnx::Graph& graph)
      : net_(net), parameters_(parameters), graph_(graph), states_(net.layers, onnx::Values(2)) {}

  // Continues from the states that the previous call left, and returns the last layer's outputs.
  onnx::Value run(const std::string& stack, const onnx::Value& tokens, const onnx::Value& lengths) {
    graph_.layer = stack + ".embedding";
    onnx::Value outputs = gather(nn::initializer(graph_, parameter(stack + ".embedding.weight")), 0, tokens);
    for (size_t index = 0; index < states_.size(); ++index) {
      graph_.layer = fmt::format("{}.lstm_l{}", stack, index);
      const auto gates = [&](const char* part) {
        return in_onnx_order(fmt::format("{}.lstm.{}_l{}", stack, part, index));
      };
      onnx::Values& state = states_[index];
      const onnx::Values results =
          graph_.apply("LSTM",
                       {outputs, gates("weight_ih"), gates("weight_hh"),
                        pad(gates("bias_ih"), 1, {0}, {4 * net_.hidden_size}), lengths, state[0], state[1]},
                       std::vector(3, Element::Float32), {{"hidden_size", net_.hidden_size}});
      outputs = squeeze(results[0], 1);
      state = {results[1], results[2]};
    }
    return outputs;
  }

  // Returns [N, T, C]. `is_padding` is the padding mask of the memory, [N, S].
  [[nodiscard]] onnx::Value attend(const onnx::Value& outputs, const onnx::Value& memory,
                                   const onnx::Value& is_padding) const {
    graph_.layer = "attention";
    onnx::Value queries = transpose(outputs, {1, 0, 2});
    if (!net_.attention) return queries;
    const onnx::Value products =
        onnx::op("MatMul", {queries, transpose(memory, {1, 2, 0})}) / std::sqrt(static_cast<double>(net_.hidden_size));
    const onnx::Value shares = onnx::op("Softmax", {where(unsqueeze(is_padding, {1}), -1e30, products)});
    const onnx::Value recalled = onnx::op("MatMul", {shares, transpose(memory, {1, 0, 2})});
    return onnx::op("Tanh", {linear("attention", onnx::concat({recalled, queries}, 2))});
  }

  [[nodiscard]] onnx::Value head(const onnx::Value& outputs) const {
    return onnx::op("LogSoftmax", {linear("head", outputs)});
  }

 private:
  [[nodiscard]] const nn::Parameter& parameter(const std::string& name) const {
    return nn::parameter_named(parameters_, name);
  }

  [[nodiscard]] onnx::Value linear(const std::string& name, const onnx::Value& input) const {
    return nn::export_linear(input, parameter(name + ".weight"), parameter(name + ".bias"));
  }

  // Reorders the gates from PyTorch's input, forget, cell and output to ONNX's input, output, forget and cell.
  [[nodiscard]] onnx::Value in_onnx_order(const std::string& name) const {
    const Tensors gates = parameter(name).value.detach().chunk(4);
    return nn::initializer(graph_, name, at::cat({gates[0], gates[3], gates[1], gates[2]}).unsqueeze(0));
  }

  const Architecture& net_;
  const nn::Parameters& parameters_;
  onnx::Graph& graph_;
  std::vector<onnx::Values> states_;  // each layer's hidden and cell state, which are empty at first
};

}  // namespace

void export_seq2seq(const Spec& spec, const nn::Parameters& parameters, onnx::Graph& graph) {
  const onnx::Value prompts = graph.input("prompts", Element::Int64, {"batch", "prompt_length"},
                                          "the tokens in their own order, and then 0 as padding");
  const onnx::Value replies = graph.input("replies", Element::Int64, {"batch", "reply_length"},
                                          "1 for <go>, and then the tokens of the reply so far");
  graph.layer = "input";
  const onnx::Value is_padding = equal(prompts, kPadding);
  const onnx::Value lengths = reduce("Sum", cast(onnx::op("Not", {is_padding}), Element::Int64), {1});
  const onnx::Value reversed = onnx::op("ReverseSequence", {transpose(prompts, {1, 0}), lengths});

  Seq2SeqGraph model(spec.architecture, parameters, graph);
  const onnx::Value memory = model.run("encoder", reversed, cast(lengths, Element::Int32));
  const onnx::Value outputs = model.run("decoder", transpose(replies, {1, 0}), {});
  graph.output("log_probabilities", model.head(model.attend(outputs, memory, is_padding)),
               {"batch", "reply_length", spec.vocabulary.rows()}, "of the token that follows each of the reply's");

  graph.metadata["vocabulary"] = json_text(spec.vocabulary.words());
  graph.metadata["preprocessing"] = json_text({{"words", spec.tokenizer.as_neuralconvo ? "neuralconvo" : "unicode"},
                                               {"max_length", spec.tokenizer.max_length},
                                               {"max_reply_length", default_search(spec.tokenizer).most_tokens}});
}

}  // namespace candor::generate
