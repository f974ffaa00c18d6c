#include "tasks/classify/model.h"

#include <fmt/format.h>

#include "nn/device_constant.h"
#include "weights/onnx/operators.h"

namespace candor::classify {
namespace {

class Classifier final : public Model {
 public:
  Classifier(const Spec& spec, const MakeBackbone& make_backbone)
      : spec_(spec), mean_(spec.pixels.mean), deviation_(spec.pixels.deviation) {
    const models::Backbone backbone = make_backbone(parameters);
    feature_count_ = backbone.channels.back();
    features_ = nn::sequence({backbone.whole(), nn::global_mean("avgpool")});
    head_ = nn::linear(parameters, spec.head, feature_count_, spec.outputs);
  }

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    const Tensor pixels = spec_.is_still ? inputs[0].squeeze(1) : inputs[0];
    const Tensor features = features_(context.tap("input", normalised(pixels).to(context.precision)), context);
    return {head_(features, context), features};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const Tensor logits = forward(batch, context)[0];
    const Tensor losses = context.tap("loss", ops::cross_entropy(context.at("loss"), logits, batch[1]));
    return {
        .sum = losses.sum(), .count = logits.size(0), .metrics = {{"accuracy", logits.argmax(1).eq(batch[1]).sum()}}};
  }

  void export_graph(const Request& /*request*/, onnx::Graph& graph) const override {
    const onnx::Value features = features_(normalised(add_input(graph)));
    const onnx::Value logits = head_(features);
    graph.output("probabilities", onnx::op("Softmax", {logits}), {"batch", spec_.outputs},
                 spec_.is_still ? "of the classes" : "of the classes; a video's are the mean of its clips'");
    graph.output("logits", logits, {"batch", spec_.outputs}, "the same before the softmax");
    graph.output("features", features, {"batch", feature_count_}, "what the last layer sees");

    Json classes = Json::array();
    for (int64_t label = 0; label < spec_.outputs; ++label) classes.push_back(spec_.class_name(label));
    graph.metadata["classes"] = json_text(classes);
    Json preprocessing;
    if (!spec_.is_still) preprocessing = {{"frames", spec_.clip.frames}, {"stride", spec_.clip.stride}};
    preprocessing["size"] = spec_.clip.size;
    preprocessing["resize"] = "bilinear";
    graph.metadata["preprocessing"] = json_text(preprocessing);
  }

 private:
  onnx::Value add_input(onnx::Graph& graph) const {
    const std::string crop =
        fmt::format("with the short side resized to {} and the centre cut square", spec_.clip.size);
    if (spec_.is_still) {
      return graph.input("images", onnx::Element::UInt8, {"batch", "height", "width", spec_.channels},
                         "RGB; it was trained on images " + crop);
    }
    return graph.input(
        "clips", onnx::Element::UInt8, {"batch", "frames", "height", "width", spec_.channels},
        fmt::format("{}; it was trained on {} frames, {} apart, {}", spec_.channels == 2 ? "flow in x and y" : "RGB",
                    spec_.clip.frames, spec_.clip.stride, crop));
  }

  // Maps uint8 [N, ..., W, C] to fp32 [N, C, ..., W]. It works on whole rows of pixels, since a loop over three
  // channels would not be vectorised.
  [[nodiscard]] Tensor normalised(const Tensor& pixels) const {
    const auto row_of = [&](const nn::DeviceConstant& values) {
      return values.on(pixels.device()).narrow(0, 0, pixels.size(-1)).repeat(pixels.size(-2));
    };
    const Tensor values = pixels.to(at::kFloat);
    values.flatten(-2).sub_(row_of(mean_)).div_(row_of(deviation_));
    return values.movedim(-1, 1);
  }

  [[nodiscard]] onnx::Value normalised(const onnx::Value& pixels) const {
    onnx::Graph& graph = *pixels.graph;
    graph.layer = "input";
    const auto per_channel = [&](const std::array<double, 3>& values) {
      return graph.constant(onnx::Element::Float32, {spec_.channels},
                            {values.begin(), values.begin() + spec_.channels});
    };
    const onnx::Value values = cast(pixels, onnx::Element::Float32);
    const onnx::Value centred = values - per_channel(spec_.pixels.mean);
    return transpose(centred / per_channel(spec_.pixels.deviation),
                     spec_.is_still ? Shape{0, 3, 1, 2} : Shape{0, 4, 1, 2, 3});
  }

  Spec spec_;
  nn::DeviceConstant mean_;
  nn::DeviceConstant deviation_;
  int64_t feature_count_ = 0;
  nn::Layer features_;
  nn::Layer head_;
};

}  // namespace

std::unique_ptr<Model> build_classifier(const Spec& spec, const MakeBackbone& make_backbone) {
  return std::make_unique<Classifier>(spec, make_backbone);
}

}  // namespace candor::classify
