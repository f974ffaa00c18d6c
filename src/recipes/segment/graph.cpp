#include "recipes/segment/graph.h"

#include <fmt/format.h>

#include "config/flags.h"
#include "engine/onnx_layers.h"
#include "recipes/segment/spec.h"

namespace candor::segment {

void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph) {
  using onnx::Element;
  note_no_effect(request.config, {"views", "csv", "no-overlays", "test-size"}, "it is for `candor predict`",
                 request.findings);
  const Spec spec = Spec::from_json(trained.spec);
  const onnx::Value images =
      graph.input("images", Element::Float32, {"batch", spec.channels, "height", "width"},
                  fmt::format("from 0 to 1; it was trained on images {} {}x{}",
                              spec.is_tiled ? "cut into tiles of" : "resized to", spec.size.height, spec.size.width));
  graph.layer = "input";
  const onnx::Value logits = OnnxLayers(trained.weights, graph).unet(images);
  const onnx::Value probabilities = onnx::op("Softmax", {logits}, {{"axis", 1}});
  const onnx::Value scores = probabilities / graph.constant(Element::Float32, {spec.classes, 1, 1}, spec.handicaps);
  const onnx::Value labels = graph.apply("ArgMax", {scores}, {Element::Int64}, {{"axis", 1}, {"keepdims", 0}}).front();
  graph.output("probabilities", probabilities, {"batch", spec.classes, "height", "width"}, "of the classes");
  graph.output("labels", labels, {"batch", "height", "width"}, "each pixel's class, by the run's threshold");

  Json classes = Json::array();
  for (int label = 0; label < spec.classes; ++label) classes.push_back(spec.class_name(label));
  graph.metadata["classes"] = json_text(classes);
  Json preprocessing;
  for (const char* key : {"size", "tiled", "resize", "pixel_ranges"}) preprocessing[key] = trained.spec.at(key);
  preprocessing["per_image"] = spec.pixels.is_per_image;
  graph.metadata["preprocessing"] = json_text(preprocessing);
}

}  // namespace candor::segment
