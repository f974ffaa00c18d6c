#include "recipes/video/graph.h"

#include <fmt/format.h>

#include "engine/onnx_layers.h"
#include "recipes/video/model.h"

namespace candor::video {

void describe_graph(const Trained& trained, onnx::Graph& graph) {
  using onnx::Element;
  const Spec spec = Spec::from_json(trained.spec);
  const Architecture& net = spec.architecture;
  const onnx::Value clips = graph.input(
      "clips", Element::UInt8, {"batch", "frames", "height", "width", net.channels},
      fmt::format(
          "{}; it was trained on {} frames, {} apart, with the short side resized to {} and the centre cut square",
          net.channels == 2 ? "flow in x and y" : "RGB", spec.clip.frames, spec.clip.stride, spec.clip.size));

  graph.layer = "input";
  const auto per_channel = [&](const std::array<double, 3>& values) {
    return graph.constant(Element::Float32, {net.channels}, {values.begin(), values.begin() + net.channels});
  };
  const onnx::Value pixels = cast(clips, Element::Float32);
  const onnx::Value centred = pixels - per_channel(spec.pixels.mean);
  const onnx::Value input = transpose(centred / per_channel(spec.pixels.deviation), {0, 4, 1, 2, 3});

  const OnnxLayers layers(trained.weights, graph);
  const auto body = body_of(net);
  const auto* dense = std::get_if<nn::DenseNetSpec>(&body);
  const onnx::Value map =
      dense != nullptr ? layers.densenet(*dense, input) : layers.resnet(std::get<nn::ResNetSpec>(body), input).back();
  graph.layer = "avgpool";
  const onnx::Value features = flatten(onnx::op("GlobalAveragePool", {map}), 1);
  const onnx::Value logits = layers.linear(net.head(), features);

  graph.output("probabilities", onnx::op("Softmax", {logits}), {"batch", net.outputs},
               "of the classes; a video's are the mean of its clips'");
  graph.output("logits", logits, {"batch", net.outputs}, "the same before the softmax");
  graph.output("features", features, {"batch", nn::find_tensor(trained.weights, net.head() + ".weight").size(1)},
               "what the last layer sees");

  Json classes = Json::array();
  for (int64_t label = 0; label < net.outputs; ++label) classes.push_back(spec.class_name(label));
  graph.metadata["classes"] = json_text(classes);
  graph.metadata["preprocessing"] = json_text(
      {{"frames", spec.clip.frames}, {"stride", spec.clip.stride}, {"size", spec.clip.size}, {"resize", "bilinear"}});
}

}  // namespace candor::video
