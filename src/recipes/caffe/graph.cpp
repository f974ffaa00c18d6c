#include "recipes/caffe/graph.h"

#include "config/flags.h"
#include "recipes/caffe/inputs.h"
#include "recipes/caffe/onnx/open_axes.h"
#include "recipes/caffe/onnx/translation.h"
#include "recipes/caffe/wanted.h"

namespace candor::caffe {
namespace {

// What is done to a data layer's top before the net sees it. The graph takes it cropped, and does the rest.
struct Intake {
  Inlet inlet;
  Transform transform;
  Shape uncropped;  // a sample, if it is a picture or a clip
  bool has_pixels = false;

  [[nodiscard]] std::string meaning() const {
    const std::string resizing = transform.crop > 0
                                     ? fmt::format(", resized to {} and then cut to their centre",
                                                   shape_text(part_of(uncropped, std::ssize(uncropped) - 2)))
                                     : "";
    return has_pixels ? "pixels from 0 to 255, in BGR order or grey" + resizing : "as the net takes it";
  }

  [[nodiscard]] onnx::Value transformed(onnx::Value x) const {
    if (!has_pixels) return x;
    if (transform.mean) {
      // Caffe's own code crops the mean, which is what it takes from zeros.
      Transform centring = transform;
      centring.scale = 1;
      Array less = centring.apply({uncropped, std::vector<float>(count_of(uncropped))}, Rng(0));
      x = x + x.graph->weight(x.name + ".less_mean", less.shape, std::move(less.values));
    } else if (!transform.mean_values.empty()) {
      const Shape spread = joined({std::ssize(transform.mean_values)}, Shape(uncropped.size() - 1, 1));
      x = x - x.graph->constant(onnx::Element::Float32, spread, transform.mean_values);
    }
    return x * transform.scale;
  }
};

// The flags, and the mean that is stored with the weights, are for the first data layer.
Intake intake_of(size_t index, const Blueprint& blueprint, const nn::NamedTensors& weights, const Config& config) {
  const Net& net = blueprint.nets[blueprint.applied];
  const Value& value = net.values[index];
  const Node& node = net.nodes[value.writer];
  const Fields param = Fields(*node.text).message("transform_param");
  Intake intake{.inlet = {index}};
  const bool is_first = index == std::ranges::find_if(net.nodes, &Node::is_data)->tops[0];
  const bool is_told = is_first && (config.has("mean-value") || config.has("mean-file") || config.has("pixel-scale"));
  const bool reads_pictures = node.type_name != "Input" && node.type_name != "HDF5Data";
  if (index != node.tops[0] || !(is_told || reads_pictures || Fields(*node.text).has("transform_param"))) return intake;

  if (value.shape->size() < 4 || value.shape->size() > 5 || (!is_first && param.has("mean_file"))) {
    throw Fault({.code = Code::ExportUnsupported,
                 .where = {.layer = node.name},
                 .message = fmt::format("the mean and the scale for '{}' can't be put into the graph", value.name),
                 .cause = param.has("mean_file")
                              ? "only the first data layer's mean_file is kept with the weights"
                              : fmt::format("it is {}, and so no picture or clip", shape_text(*value.shape)),
                 .fix = "export with an Input layer and no mean or scale, and apply those yourself"});
  }
  intake.has_pixels = true;
  const Transform& transform = intake.transform =
      is_first ? transform_for(node, *value.shape, blueprint, weights, config) : transform_from(param, false);
  intake.uncropped = part_of(*value.shape, 1);
  const Shape& raw = transform.mean ? transform.mean->shape : is_first ? blueprint.raw_shape : Shape();
  if (transform.crop > 0 && raw.size() > 2) std::copy(raw.end() - 2, raw.end(), intake.uncropped.end() - 2);
  if (const Shape made = transform.shape_after(intake.uncropped); made != part_of(*value.shape, 1)) {
    throw Fault({.code = Code::ShapeMismatch,
                 .where = {.layer = node.name},
                 .message = fmt::format("the mean or the crop gives samples of {}, and '{}' is {}", shape_text(made),
                                        value.name, shape_text(*value.shape)),
                 .fix = "give a mean of the input's size, or use --mean-value"});
  }
  intake.inlet.has_fixed_channels = true;
  if (transform.mean) intake.inlet.open_until = 1;
  return intake;
}

onnx::Values nodes_of(const Net& net, const Node& node, const onnx::Values& values, const nn::NamedTensors& weights,
                      onnx::Graph& graph) {
  std::vector<Shape> shapes;
  onnx::Values bottoms;
  for (const size_t bottom : node.bottoms) {
    shapes.push_back(*net.values[bottom].shape);
    bottoms.push_back(values[bottom]);
  }
  nn::NamedTensors blobs;
  for (const std::string& name : node.parameters) blobs.push_back({name, nn::find_tensor(weights, name).detach()});
  Findings warnings;
  graph.layer = node.name;
  return translate_layer({net.spec_of(node, shapes, warnings), *node.layer, graph, bottoms, blobs});
}

}  // namespace

void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph) {
  const Config& config = request.config;
  note_no_effect(config, {"keep-size", "prefix-list", "iterations"}, "it is for `candor predict`", request.findings);
  const Blueprint blueprint(trained.spec);
  const Net& net = blueprint.nets[blueprint.applied];
  const std::vector<size_t> wanted = wanted_values(net, config);
  std::vector<Intake> intakes;
  std::vector<Inlet> inlets;
  for (const std::string& top : needed_tops(net, wanted)) {
    const size_t index = std::ranges::find(net.values, top, &Value::name) - net.values.begin();
    inlets.push_back(intakes.emplace_back(intake_of(index, blueprint, trained.weights, config)).inlet);
  }
  const auto shapes = open_shapes(net, inlets, wanted);

  onnx::Values values(net.values.size());
  Json preprocessing = Json::object();
  for (const Intake& intake : intakes) {
    const size_t index = intake.inlet.value;
    const std::string& name = graph.layer = net.values[index].name;
    values[index] = intake.transformed(graph.input(name, onnx::Element::Float32, shapes.at(index), intake.meaning()));
    preprocessing[name] = {{"shape", *net.values[index].shape}, {"pixels", intake.has_pixels}};
    if (intake.transform.crop > 0) preprocessing[name]["uncropped"] = intake.uncropped;
  }
  const std::vector<bool> is_needed = needed_nodes(net, wanted);
  for (size_t index = 0; index < net.nodes.size(); ++index) {
    const Node& node = net.nodes[index];
    if (!is_needed[index] || node.is_data()) continue;
    for (size_t i = 0; const onnx::Value& top : nodes_of(net, node, values, trained.weights, graph))
      values[node.tops[i++]] = top;
  }
  for (const size_t index : wanted) {
    const Node& writer = net.nodes[net.values[index].writer];
    graph.output(net.values[index].name, values[index], shapes.at(index),
                 fmt::format("from the {} layer '{}'", writer.type_name, writer.name));
  }
  graph.metadata["preprocessing"] = json_text(preprocessing);
}

}  // namespace candor::caffe
