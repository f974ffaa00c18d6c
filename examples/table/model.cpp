#include "model.h"

#include "nn/layers.h"

namespace table {
namespace {

using namespace candor;

class Perceptron final : public Model {
 public:
  // The batch norm takes the columns' units away.
  explicit Perceptron(const Spec& spec)
      : units_(nn::batch_norm(parameters, "units", std::ssize(spec.columns))),
        classify_(
            nn::sequence({nn::linear(parameters, "hidden", std::ssize(spec.columns), spec.width), nn::relu("relu"),
                          nn::linear(parameters, "head", spec.width, std::ssize(spec.classes))})) {}

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    const Tensor maps = context.tap("input", inputs[0]).unsqueeze(2).unsqueeze(3);
    return {classify_(units_(maps, context).flatten(1), context)};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const Tensor logits = forward(batch, context)[0];
    const Tensor losses = context.tap("loss", ops::cross_entropy(context.at("loss"), logits, batch[1]));
    return {
        .sum = losses.sum(), .count = logits.size(0), .tallies = {{"accuracy", logits.argmax(1).eq(batch[1]).sum()}}};
  }

 private:
  nn::Layer units_;
  nn::Layer classify_;
};

}  // namespace

std::unique_ptr<Model> build_model(const Spec& spec) { return std::make_unique<Perceptron>(spec); }

}  // namespace table
