#pragma once

#include "engine/recipe.h"
#include "recipes/chat/spec.h"

namespace candor::chat {

// Int64 [N, T]. T is one of a few sizes, and at most `longest`, so that few shapes need verifying.
Tensor padded(const Tensors& sequences, int64_t longest);
// Reversed, which brings a prompt's first words close to the reply's.
Tensor prompt_tensor(const Tokens& prompt);

// An LSTM reads the prompt, and its last state starts another that writes the reply.
// A batch is the padded prompts, and the padded replies, each of which ends in <eos>.
class Seq2Seq final : public Model {
 public:
  // All that the decoder knows. The batch is the first axis of each.
  struct Thought {
    Tensors states;  // by layer
    Tensor memory;   // the encoder's outputs
    Tensor memory_lengths;
  };

  explicit Seq2Seq(const Spec& spec);

  // The loss of each token of the replies, [N, T].
  [[nodiscard]] Tensors forward(const Tensors& batch, const nn::StepContext& context) const override;
  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override;

  [[nodiscard]] Thought encode(const Tensor& prompts, const nn::StepContext& context) const;
  // Takes in `tokens` [N], and returns the log-probabilities of the next ones, [N, V].
  [[nodiscard]] Tensor advance(const Tensor& tokens, Thought& thought, const nn::StepContext& context) const;

 private:
  struct Affine {
    const nn::Parameter* weight = nullptr;
    const nn::Parameter* bias = nullptr;
  };
  struct LstmLayer {
    Affine input;
    const nn::Parameter* recurrent_weight = nullptr;
  };
  struct Side {
    std::string name;
    const nn::Parameter* embedding = nullptr;
    std::vector<LstmLayer> layers;
  };

  const nn::Parameter* declare_uniform(std::string name, const Shape& shape, int64_t inputs);
  Affine declare_affine(const std::string& name, int64_t inputs, int64_t outputs);
  Side declare_side(const std::string& name, int64_t rows);

  [[nodiscard]] Tensor drop(const Tensor& input, const std::string& layer, const nn::StepContext& context) const;
  // Advances `states`, and returns the last layer's outputs.
  Tensor run(const Side& side, const Tensor& tokens, const Tensor& lengths, Tensors& states,
             const nn::StepContext& context) const;
  Tensor decode(const Tensor& tokens, const Tensor& lengths, Thought& thought, const nn::StepContext& context) const;

  Architecture net_;
  Side encoder_;
  Side decoder_;
  Affine attention_;
  Affine head_;
};

}  // namespace candor::chat
