#include "engine/onnx_export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "diag/render.h"
#include "engine/export_description.h"
#include "formats/paths.h"
#include "weights/onnx/graph.h"

namespace candor {
namespace {

Json ports_json(const std::vector<onnx::Port>& ports) {
  // As NumPy has them, in the order of weights::Element.
  constexpr std::array kTypeNames = {"bool",  "uint8",   "int8",     "int16",   "int32",
                                     "int64", "float16", "bfloat16", "float32", "float64"};
  Json all = Json::array();
  for (const auto& [value, axes, meaning] : ports) {
    Json shape = Json::array();
    for (const onnx::Axis& axis : axes) shape.push_back(axis.name.empty() ? Json(axis.length) : Json(axis.name));
    all.push_back({{"name", value.name},
                   {"type", kTypeNames.at(static_cast<size_t>(value.element))},
                   {"shape", shape},
                   {"meaning", meaning}});
  }
  return all;
}

// Each parameter in fp32 and in its own shape, as the model would have it.
Trained as_applied(const Recipe& recipe, const Trained& trained) {
  const std::unique_ptr<Model> model = recipe.build(trained.spec);
  model->parameters.initialise(trained.weights, Rng(0), at::kCPU);
  return {trained.spec, model->parameters.values(), trained.epochs};
}

}  // namespace

bool is_onnx(const Path& path) { return folded_extension(path) == ".onnx"; }

Json export_onnx(const Recipe& recipe, const Request& request, const Trained& trained, const Path& path) {
  onnx::Graph graph;
  recipe.describe_graph(request, as_applied(recipe, trained), graph);
  if (graph.outputs().empty()) {
    throw Fault({.code = Code::ExportUnsupported,
                 .where = {.file = path.string()},
                 .message = fmt::format("the recipe '{}' gives this model no outputs in ONNX", recipe.name()),
                 .fix = "export it as .safetensors or .pth"});
  }
  Json ports = {{"inputs", ports_json(graph.inputs())}, {"outputs", ports_json(graph.outputs())}};
  for (const auto& [key, list] : ports.items()) graph.metadata[key] = json_text(list);
  graph.metadata[kDescriptionKey] = export_description(recipe, trained.spec);
  graph.write(path, recipe.name(), CANDOR_VERSION);
  return ports;
}

std::string describe_ports(const Json& ports) {
  std::string text;
  for (const std::string side : {"input", "output"}) {
    for (const Json& port : ports.at(side + "s")) {
      std::vector<std::string> axes;
      for (const Json& axis : port.at("shape"))
        axes.push_back(axis.is_string() ? axis.get<std::string>() : axis.dump());
      text += printable(fmt::format("  {:<6}  {}  {} [{}]: {}", side, port.at("name").get<std::string>(),
                                    port.at("type").get<std::string>(), fmt::join(axes, ", "),
                                    port.at("meaning").get<std::string>()));
      text += '\n';
    }
  }
  return text;
}

}  // namespace candor
