#include "recipes/caffe/layers/registry.h"
#include "recipes/caffe/net/net.h"

namespace candor::caffe {
namespace {

std::string range_text(LayerType::Range range) {
  if (range.most == LayerType::kAny) return fmt::format("{} or more", range.least);
  return range.least == range.most ? std::to_string(range.least) : fmt::format("{} to {}", range.least, range.most);
}

class NetBuilder {
 public:
  NetBuilder(NetDefinition definition, const std::map<std::string, Shape>& inputs, ParameterTable& parameters,
             Findings& findings)
      : net_{std::move(definition)}, inputs_(inputs), parameters_(parameters), findings_(findings) {}

  Net build() && {
    for (const LayerText& text : net_.definition.layers) add(text);
    parameters_.has_first_net = true;
    return std::move(net_);
  }

 private:
  void add(const LayerText& text) {
    const Fields fields(*text);
    Node& node = net_.nodes.emplace_back(text, fields.text("name"), "", fields.text("type"));
    node.type = find_layer_type(node.type_name);
    Findings own;
    connect(node, fields, own);
    try {
      if (node.type == nullptr && !is_flawed(*text)) throw Fault(unsupported_layer(fields));
      if (node.type != nullptr && !is_flawed(*text) && !own.has_errors()) make(node, fields, own);
    } catch (const Fault& fault) {
      own.add(fault.finding());
      node.layer.reset();
    }
    const auto is_known = [&](size_t top) { return net_.values[top].shape.has_value(); };
    net_.is_complete =
        net_.is_complete && (node.is_data() ? std::ranges::all_of(node.tops, is_known) : node.layer.has_value());
    for (Finding finding : own.all()) {
      finding.where.layer = node.name;
      findings_.add(std::move(finding));
    }
  }

  [[nodiscard]] Finding unknown_blob(const Node& node, const Sourced<std::string>& bottom) const {
    Finding finding{.code = Code::BlobUnknown,
                    .where = bottom.origin,
                    .message = fmt::format("{} reads '{}', which no layer before it makes", node.name, bottom.value),
                    .fix = "add the layer or the input that makes it"};
    if (const auto similar = closest(bottom.value, net_.blob_names()))
      finding.fix = fmt::format("did you mean '{}'?", *similar);
    if (node.type_name.ends_with("ROIPooling") && node.bottoms.size() == 1)
      finding.fix = "add an Input layer for the regions; to have them proposed, use `candor predict detect`";
    for (size_t later = net_.nodes.size(); later < net_.definition.layers.size(); ++later) {
      for (const auto& top : Fields(*net_.definition.layers[later]).texts("top")) {
        if (top.value != bottom.value || std::ranges::count(Fields(*net_.definition.layers[later]).texts("bottom"),
                                                            top.value, &Sourced<std::string>::value) > 0)
          continue;
        finding.cause = "layers run in the file's order";
        finding.fix = "move that layer before this one";
        finding.related = {{top.origin, "makes it"}};
      }
    }
    const auto left_out = net_.definition.tops_left_out.find(bottom.value);
    if (finding.related.empty() && left_out != net_.definition.tops_left_out.end()) {
      finding.cause = fmt::format("the layer that makes it is left out of this {} net",
                                  net_.definition.is_training ? "TRAIN" : "TEST");
      finding.fix = "add a layer for this phase, or name the stage that its rule asks for";
      finding.related = {{left_out->second, "makes it"}};
    }
    return finding;
  }

  // A missing blob gets a placeholder of unknown shape, so that only its first reader is reported.
  void connect(Node& node, const Fields& fields, Findings& own) {
    const size_t index = net_.nodes.size() - 1;
    for (const auto& bottom : fields.texts("bottom")) {
      if (!net_.find(bottom.value)) {
        if (!has_flaws_) own.add(unknown_blob(node, bottom));
        net_.values.push_back({.name = bottom.value, .writer = index});
      }
      net_.values[node.bottoms.emplace_back(*net_.find(bottom.value))].readers.push_back(index);
    }
    has_flaws_ = has_flaws_ || (is_flawed(*node.text) && !fields.has("top"));
    for (const auto& top : fields.texts("top")) {
      const std::optional<size_t> earlier = net_.find(top.value);
      if (earlier && net_.values[*earlier].writer != index && std::ranges::count(node.bottoms, *earlier) == 0) {
        own.add({.code = Code::BlobDuplicate,
                 .where = top.origin,
                 .message = fmt::format("'{}' is made twice", top.value),
                 .fix = node.is_data() ? "give each data layer its own `include { phase: ... }`" : "rename one of them",
                 .related = {{net_.nodes[net_.values[*earlier].writer].fields().origin("top"), "makes it first"}}});
      }
      node.tops.push_back(net_.values.size());
      net_.values.push_back({.name = top.value, .writer = index});
    }
    const bool is_loss = node.type != nullptr && node.type->role == LayerType::Role::Loss;
    if (is_loss && node.tops.empty()) {
      node.tops.push_back(net_.values.size());
      net_.values.push_back({.writer = index});
    }
    if (is_loss) net_.values[node.tops[0]].loss_weight = 1;
  }

  void read_wiring(Node& node, const Fields& fields) {
    const auto require_count = [&](const char* field, size_t count, LayerType::Range range) {
      if (std::cmp_greater_equal(count, range.least) && std::cmp_less_equal(count, range.most)) return;
      fields.refuse(
          field,
          fmt::format("there are {} of {}, and this {} takes {}", count, field, node.type_name, range_text(range)),
          fmt::format("add or remove a {}", field));
    };
    require_count("bottom", node.bottoms.size(), node.type->bottoms);
    require_count("top", node.tops.size(), node.type->tops);
    const auto exactly = [](size_t count) {
      return LayerType::Range{static_cast<int>(count), static_cast<int>(count)};
    };
    const std::vector<double> weights = fields.numbers("loss_weight");
    if (!weights.empty()) require_count("loss_weight", weights.size(), exactly(node.tops.size()));
    for (size_t i = 0; i < weights.size(); ++i) {
      net_.values[node.tops[i]].loss_weight = weights[i];
      net_.values[node.tops[i]].is_weight_written = true;
    }
    for (const auto& passes : fields.texts("propagate_down")) node.stops_gradient.push_back(passes.value == "false");
    if (fields.has("propagate_down"))
      require_count("propagate_down", node.stops_gradient.size(), exactly(node.bottoms.size()));
    node.stops_gradient.resize(node.bottoms.size());
  }

  // Slashes become dots, since they would nest in a .pth file.
  std::string unique_key(const Node& node) {
    std::string key = node.name.empty() ? fmt::format("layer{}", net_.nodes.size()) : node.name;
    std::ranges::replace(key, '/', '.');
    const int uses = ++key_uses_[key];
    return uses == 1 ? key : fmt::format("{}#{}", key, uses);
  }

  void make(Node& node, const Fields& fields, Findings& own) {
    read_wiring(node, fields);
    if (node.is_data()) {
      for (const size_t top : node.tops) {
        Value& value = net_.values[top];
        if (inputs_.contains(value.name)) value.shape = inputs_.at(value.name);
        value.lineage = {value.name};
      }
      return;
    }
    std::vector<Shape> shapes;
    for (const size_t bottom : node.bottoms) {
      if (!net_.values[bottom].shape) return;
      shapes.push_back(*net_.values[bottom].shape);
    }
    const Layer& layer = node.layer.emplace(node.type->make(net_.spec_of(node, std::move(shapes), own)));
    for (const Shape& shape : layer.tops) {
      if (!has_at_most(shape, INT32_MAX) || count_of(shape) == 0)
        fields.refuse("top", fmt::format("its top would be {}", shape_text(shape)),
                      "give it from 1 to 2^31 values, as Caffe requires");
    }
    if (!layer.blobs.empty()) node.key = unique_key(node);
    bind_parameters(node, shared_, parameters_);
    for (size_t i = 0; i < node.tops.size(); ++i) {
      Value& value = net_.values[node.tops[i]];
      value.shape = layer.tops[i];
      if (layer.offsets.empty()) continue;
      if (const auto& source = net_.values[node.bottoms[0]].lineage)
        value.lineage = {source->top, source->offset + layer.offsets[i]};
    }
  }

  Net net_;
  const std::map<std::string, Shape>& inputs_;
  ParameterTable& parameters_;
  Findings& findings_;
  std::map<std::string, std::string> shared_;
  std::map<std::string, int> key_uses_;
  bool has_flaws_ = false;  // a misspelt `top` explains a missing blob
};

}  // namespace

Net build_net(NetDefinition definition, const std::map<std::string, Shape>& inputs, ParameterTable& parameters,
              Findings& findings) {
  return NetBuilder(std::move(definition), inputs, parameters, findings).build();
}

}  // namespace candor::caffe
