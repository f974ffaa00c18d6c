#pragma once

#include "engine/model.h"
#include "tasks/generate/spec.h"

namespace candor::generate {

// Pads sequences of tokens to int64 [N, T]. T is one of a few sizes up to `longest`, so few shapes need verifying.
Tensor padded(const Tensors& sequences, int64_t longest);
// Reverses the prompt, which brings its first words close to the first words of the reply.
Tensor prompt_tensor(const Tokens& prompt);

// An LSTM encoder-decoder with optional attention. The encoder's last state is the decoder's first.
// It computes with the parameters of a model from build_model(), which must outlive it.
class Seq2Seq {
 public:
  // The batch is the first axis of each tensor.
  struct DecoderState {
    Tensors states;  // one for each layer
    Tensor memory;   // the encoder's outputs
    Tensor memory_lengths;
  };

  Seq2Seq(const Architecture& net, const nn::Parameters& parameters) : net_(net), parameters_(parameters) {}

  [[nodiscard]] DecoderState encode(const Tensor& prompts, const nn::StepContext& context) const;
  // Feeds `tokens` [N] to the decoder, and returns the log-probabilities of the next tokens, [N, V].
  [[nodiscard]] Tensor advance(const Tensor& tokens, DecoderState& state, const nn::StepContext& context) const;
  // Returns the loss of each token of the replies under teacher forcing, [N, T].
  [[nodiscard]] Tensor token_losses(const Tensor& prompts, const Tensor& replies, const nn::StepContext& context) const;

 private:
  [[nodiscard]] const Tensor& weight(std::string_view name) const;
  [[nodiscard]] Tensor drop(const Tensor& input, const std::string& layer, const nn::StepContext& context) const;
  // Runs the stack "encoder" or "decoder". It updates `states`, and returns the last layer's outputs.
  Tensor run(const std::string& stack, const Tensor& tokens, const Tensor& lengths, Tensors& states,
             const nn::StepContext& context) const;
  Tensor decode(const Tensor& tokens, const Tensor& lengths, DecoderState& state, const nn::StepContext& context) const;

  Architecture net_;
  const nn::Parameters& parameters_;
};

// A batch is the padded prompts and the padded replies, each of which ends in <eos>. forward() returns token_losses().
std::unique_ptr<Model> build_model(Spec spec);

// Adds the same model to an ONNX graph.
void export_seq2seq(const Spec& spec, const nn::Parameters& parameters, onnx::Graph& graph);

}  // namespace candor::generate
