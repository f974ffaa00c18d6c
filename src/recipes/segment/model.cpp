#include "recipes/segment/model.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include "nn/device_constant.h"
#include "nn/unet.h"
#include "ops/pixelwise.h"
#include "recipes/segment/scores.h"

namespace candor::segment {
namespace {

static_assert(kIgnored == ops::kIgnoredLabel);

// Both are [N, classes, H, W].
struct Overlaps {
  Overlaps(const Tensor& marked, const Tensor& truth)
      : shared((marked * truth).sum({2, 3})), both((marked + truth).sum({2, 3})) {}

  Tensor shared;
  Tensor both;
};

class UNet final : public Model {
 public:
  explicit UNet(const Spec& spec)
      : spec_(spec),
        class_weights_(spec.class_weights),
        handicaps_(spec.handicaps),
        net_(nn::unet(parameters, {spec.channels, spec.classes, spec.width})) {}

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    return {net_(context.tap("input", inputs[0].to(context.precision)), context)};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const Tensor logits = forward(batch, context)[0];
    const Tensor labels = batch[1].unsqueeze(1);
    const Tensor foreground = at::arange(1, spec_.classes, labels.options()).view({-1, 1, 1});
    const Tensor truth = labels.eq(foreground).to(at::kFloat);
    const Tensor is_labelled = labels.ne(kIgnored).to(at::kFloat);

    const ops::Site site = context.at("loss");
    const Tensor entropy = ops::pixel_cross_entropy(site, logits, batch[1], class_weights_.on(context.device));
    Tensor losses = entropy.sum({1, 2}) / is_labelled.sum({1, 2, 3}).clamp_min(1);
    if (spec_.dice_weight > 0) {
      const Overlaps soft(ops::pixel_softmax(site, logits).slice(1, 1) * is_labelled, truth);
      losses = losses +
               spec_.dice_weight * (1 - ((2 * soft.shared + kDiceSmoothing) / (soft.both + kDiceSmoothing)).mean(1));
    }

    const Tensor scores = logits.detach() - handicaps_.on(context.device).log().view({-1, 1, 1});
    const Overlaps hard(std::get<1>(scores.max(1, true)).eq(foreground) * is_labelled, truth);
    const Tensor dice = at::where(hard.both.gt(0), 2 * hard.shared / hard.both, 1).mean(1);
    return {.sum = context.tap("loss", losses).sum(), .count = logits.size(0), .tallies = {{"dice", dice.sum()}}};
  }

 private:
  Spec spec_;
  nn::DeviceConstant class_weights_;
  nn::DeviceConstant handicaps_;
  nn::Layer net_;
};

}  // namespace

std::unique_ptr<Model> build_model(const Spec& spec) { return std::make_unique<UNet>(spec); }

}  // namespace candor::segment
