#include "config/flags.h"
#include "recipes/caffe/flags.h"
#include "recipes/caffe/inference.h"
#include "recipes/caffe/model.h"
#include "recipes/caffe/onnx/open_axes.h"
#include "recipes/caffe/onnx/translation.h"

namespace candor::caffe {
namespace {

// The preprocessing of a data layer's top. The graph takes a cropped input, subtracts the mean and scales it.
struct Preprocessing {
  Inlet inlet;
  Transform transform;
  Shape uncropped;  // the shape of one image or clip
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
      // Transforming zeros gives the negated mean, cropped just as it is at run time.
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

// The flags, and the mean that is stored with the weights, apply only to the first data layer.
Preprocessing preprocessing_of(size_t index, const Blueprint& blueprint, const nn::NamedTensors& weights,
                               const Config& config) {
  const Net& net = blueprint.nets[blueprint.applied];
  const Value& value = net.values[index];
  const Node& node = net.nodes[value.writer];
  const Fields param = node.fields().message("transform_param");
  Preprocessing input{.inlet = {index}};
  const bool is_first = index == std::ranges::find_if(net.nodes, &Node::is_data)->tops[0];
  const bool is_told =
      is_first && (config.has(opt::kMeanValue) || config.has(opt::kMeanFile) || config.has(opt::kPixelScale));
  const bool reads_pictures = node.type_name != "Input" && node.type_name != "HDF5Data";
  if (index != node.tops[0] || !(is_told || reads_pictures || node.fields().has("transform_param"))) return input;

  if (value.shape->size() < 4 || value.shape->size() > 5 || (!is_first && param.has("mean_file"))) {
    throw Fault({.code = Code::ExportUnsupported,
                 .where = {.layer = node.name},
                 .message = fmt::format("the mean and the scale for '{}' can't be put into the graph", value.name),
                 .cause = param.has("mean_file")
                              ? "only the first data layer's mean_file is kept with the weights"
                              : fmt::format("it is {}, and so no picture or clip", shape_text(*value.shape)),
                 .fix = "export with an Input layer and no mean or scale, and apply those yourself"});
  }
  input.has_pixels = true;
  const Transform& transform = input.transform =
      is_first ? transform_for(node, *value.shape, blueprint, weights, config) : transform_from(param, false);
  input.uncropped = part_of(*value.shape, 1);
  const Shape& raw = transform.mean ? transform.mean->shape : is_first ? blueprint.raw_shape : Shape();
  if (transform.crop > 0 && raw.size() > 2) std::copy(raw.end() - 2, raw.end(), input.uncropped.end() - 2);
  if (const Shape made = transform.shape_after(input.uncropped); made != part_of(*value.shape, 1)) {
    throw Fault({.code = Code::ShapeMismatch,
                 .where = {.layer = node.name},
                 .message = fmt::format("the mean or the crop gives samples of {}, and '{}' is {}", shape_text(made),
                                        value.name, shape_text(*value.shape)),
                 .fix = "give a mean of the input's size, or use --mean-value"});
  }
  input.inlet.has_fixed_channels = true;
  if (transform.mean) input.inlet.open_until = 1;
  return input;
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

void export_net(const Blueprint& blueprint, const nn::NamedTensors& weights, const Request& request,
                onnx::Graph& graph) {
  const Config& config = request.config;
  note_no_effect(config, {opt::kIterations}, "it is for `candor predict`", request.findings);
  const Net& net = blueprint.nets[blueprint.applied];
  const std::vector<size_t> wanted = wanted_values(net, config);
  std::vector<Preprocessing> inputs;
  std::vector<Inlet> inlets;
  for (const std::string& top : needed_tops(net, wanted)) {
    const size_t index = std::ranges::find(net.values, top, &Value::name) - net.values.begin();
    inlets.push_back(inputs.emplace_back(preprocessing_of(index, blueprint, weights, config)).inlet);
  }
  const auto shapes = open_shapes(net, inlets, wanted);

  onnx::Values values(net.values.size());
  Json preprocessing = Json::object();
  for (const Preprocessing& input : inputs) {
    const size_t index = input.inlet.value;
    const std::string& name = graph.layer = net.values[index].name;
    values[index] = input.transformed(graph.input(name, onnx::Element::Float32, shapes.at(index), input.meaning()));
    preprocessing[name] = {{"shape", *net.values[index].shape}, {"pixels", input.has_pixels}};
    if (input.transform.crop > 0) preprocessing[name]["uncropped"] = input.uncropped;
  }
  const std::vector<bool> is_needed = needed_nodes(net, wanted);
  for (size_t index = 0; index < net.nodes.size(); ++index) {
    const Node& node = net.nodes[index];
    if (!is_needed[index] || node.is_data()) continue;
    for (size_t i = 0; const onnx::Value& top : nodes_of(net, node, values, weights, graph))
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
