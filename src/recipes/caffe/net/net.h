#pragma once

#include <map>

#include "nn/caffe_rules.h"
#include "recipes/caffe/definition/net_file.h"
#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// A blob between two writes: a layer that works in place makes a new value of the same name.
struct Value {
  // Where it is a run of each sample's elements in a data layer's top.
  struct Lineage {
    std::string top;
    int64_t offset = 0;
  };

  std::string name;            // empty for the top that a loss layer does not name
  std::optional<Shape> shape;  // unknown after a fault, or without the data
  size_t writer = 0;
  std::vector<size_t> readers;
  double loss_weight = 0;
  bool is_weight_written = false;
  std::optional<Lineage> lineage;
};

struct Node {
  LayerText text;
  std::string name;
  std::string key;  // the name, made unique and fit for a parameter's
  std::string type_name;
  const LayerType* type = nullptr;
  std::vector<size_t> bottoms, tops;
  std::vector<bool> stops_gradient;  // for each bottom
  std::optional<Layer> layer;        // none for a data layer, or after a fault
  std::vector<std::string> parameters;
  bool rectifies = false;
  bool is_absorbed = false;  // a ReLU that the layer before computes

  [[nodiscard]] bool is_data() const { return type != nullptr && type->make == nullptr; }
};

struct Net {
  NetDefinition definition;
  std::vector<Value> values;
  std::vector<Node> nodes;
  bool is_complete = true;  // every layer was made

  // The latest value of that name.
  [[nodiscard]] std::optional<size_t> find(const std::string& blob) const;
  [[nodiscard]] std::vector<std::string> blob_names() const;
  // Those that nothing reads, in the order of their names.
  [[nodiscard]] std::vector<size_t> outputs() const;
  [[nodiscard]] std::vector<size_t> losses() const;
  [[nodiscard]] LayerSpec spec_of(const Node& node, std::vector<Shape> bottom_shapes, Findings& findings) const;
  // The node's share of Caffe's "Memory required for data", with that of the Split layers that Caffe adds after it.
  [[nodiscard]] int64_t blob_bytes(const Node& node) const;
};

// A blob that layers learn or keep. Nets share it by their layers' names, and layers by `param { name }`.
struct NetParameter {
  std::string name;
  BlobSpec blob;
  nn::Multipliers multipliers;
  std::string layer;
  Origin origin;
  bool is_in_first_net = true;
};

struct ParameterTable {
  std::vector<NetParameter> all;                             // in Caffe's order
  std::map<std::string, std::vector<std::string>> by_layer;  // by Node::key
  bool has_first_net = false;

  [[nodiscard]] const NetParameter& named(const std::string& name) const;
};

// Works out every shape that `inputs`, the shapes of the data layers' tops, allow. It reports each layer's own fault,
// and leaves the layers that depend on it unmade.
Net build_net(NetDefinition definition, const std::map<std::string, Shape>& inputs, ParameterTable& parameters,
              Findings& findings);

// Gives the node its parameters. `shared` maps the net's `param` names to those. Throws Fault.
void bind_parameters(Node& node, std::map<std::string, std::string>& shared, ParameterTable& table);

}  // namespace candor::caffe
