#include "recipes/video/model.h"

#include <algorithm>

#include "nn/device_constant.h"

namespace candor::video {
namespace {

nn::Backbone backbone(nn::Parameters& parameters, const Architecture& net) {
  const auto body = body_of(net);
  const auto* dense = std::get_if<nn::DenseNetSpec>(&body);
  return dense != nullptr ? nn::densenet(parameters, *dense) : nn::resnet(parameters, std::get<nn::ResNetSpec>(body));
}

class Classifier final : public Model {
 public:
  explicit Classifier(const Spec& spec) : mean_(spec.pixels.mean), deviation_(spec.pixels.deviation) {
    const nn::Backbone body = backbone(parameters, spec.architecture);
    features_ = nn::sequence({body.layers, nn::global_mean("avgpool")});
    head_ = nn::linear(parameters, spec.architecture.head(), body.channels, spec.architecture.outputs);
  }

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    const Tensor features = features_(context.tap("input", normalised(inputs[0]).to(context.precision)), context);
    return {head_(features, context), features};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const Tensor logits = forward(batch, context)[0];
    const Tensor losses = context.tap("loss", ops::cross_entropy(context.at("loss"), logits, batch[1]));
    return {
        .sum = losses.sum(), .count = logits.size(0), .tallies = {{"accuracy", logits.argmax(1).eq(batch[1]).sum()}}};
  }

 private:
  // Works on whole rows of pixels, since a loop over three channels would not be vectorised.
  [[nodiscard]] Tensor normalised(const Tensor& clips) const {
    const auto row_of = [&](const nn::DeviceConstant& values) {
      return values.on(clips.device()).narrow(0, 0, clips.size(4)).repeat(clips.size(3));
    };
    const Tensor values = clips.to(at::kFloat);
    values.flatten(3).sub_(row_of(mean_)).div_(row_of(deviation_));
    return values.movedim(4, 1);
  }

  nn::DeviceConstant mean_;
  nn::DeviceConstant deviation_;
  nn::Layer features_;
  nn::Layer head_;
};

}  // namespace

std::variant<nn::ResNetSpec, nn::DenseNetSpec> body_of(const Architecture& net) {
  const std::vector<Depth> depths = depths_of(net.family);
  const Depth& depth = *std::ranges::find(depths, net.depth, &Depth::depth);
  const nn::StemSpec stem{.inputs = net.channels,
                          .outputs = net.stem_width,
                          .time_size = net.stem_time_size,
                          .time_stride = net.stem_time_stride,
                          .max_pool = net.max_pool};
  if (net.family == "densenet") return nn::DenseNetSpec{stem, depth.blocks};

  nn::ResNetSpec spec{.stem = stem,
                      .blocks = depth.blocks,
                      .expansion = depth.bottleneck ? 4 : 1,
                      .bottleneck = depth.bottleneck,
                      .pre_activation = net.family == "preresnet",
                      .factorised = net.family == "resnet2p1d",
                      .padded_shortcut = net.shortcut == "A"};
  double factor = net.widen_factor;
  if (net.family == "wideresnet" || net.family == "resnext") {
    factor = net.family == "resnext" ? 2 : static_cast<double>(net.wide_k);
    spec.expansion = 2;
    spec.groups = net.family == "resnext" ? net.cardinality : 1;
  }
  for (size_t stage = 0; stage < spec.widths.size(); ++stage)
    spec.widths.at(stage) = static_cast<int64_t>(factor * (64U << stage));
  return spec;
}

std::unique_ptr<Model> build_model(const Spec& spec) { return std::make_unique<Classifier>(spec); }

}  // namespace candor::video
