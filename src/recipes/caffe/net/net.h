#pragma once

#include <map>

#include "nn/caffe_rules.h"
#include "recipes/caffe/definition/net_file.h"
#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// One version of a blob. A layer that works in place makes a new Value with the same name.
struct Value {
  // If the value is a contiguous slice of every sample in a data layer's top, this gives that top and the offset.
  struct Lineage {
    std::string top;
    int64_t offset = 0;
  };

  std::string name;            // empty for a loss layer's unnamed top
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
  std::string key;  // a unique form of the name, which prefixes its parameters' names
  std::string type_name;
  const LayerType* type = nullptr;
  std::vector<size_t> bottoms, tops;
  std::vector<bool> stops_gradient;  // one entry for each bottom
  std::optional<Layer> layer;        // none for a data layer, or after a fault
  std::vector<std::string> parameters;

  [[nodiscard]] Fields fields() const { return Fields(*text); }
  [[nodiscard]] Origin origin() const { return in_layer(fields().origin("name"), name); }
  [[nodiscard]] bool is_data() const { return type != nullptr && type->make == nullptr; }
};

struct Net {
  NetDefinition definition;
  std::vector<Value> values;
  std::vector<Node> nodes;
  bool is_complete = true;  // whether every layer was made

  // Returns the index of the last value with that name.
  [[nodiscard]] std::optional<size_t> find(const std::string& blob) const;
  [[nodiscard]] std::vector<std::string> blob_names() const;
  // Returns the values that no layer reads, sorted by name.
  [[nodiscard]] std::vector<size_t> outputs() const;
  [[nodiscard]] std::vector<size_t> losses() const;
  [[nodiscard]] LayerSpec spec_of(const Node& node, std::vector<Shape> bottom_shapes, Findings& findings) const;
  // Returns the node's part of Caffe's "Memory required for data", including the Split layers that Caffe inserts.
  [[nodiscard]] int64_t blob_bytes(const Node& node) const;
};

// A learned parameter or running statistic. Nets share it by layer name, and layers share it by `param { name }`.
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
  std::map<std::string, std::vector<std::string>> by_layer;  // parameter names, by Node::key
  bool has_first_net = false;

  [[nodiscard]] const NetParameter& named(const std::string& name) const;
};

// Builds a net and infers its shapes from `inputs`, the shapes of the data layers' tops. It reports each faulty layer,
// and skips the layers that depend on it.
Net build_net(NetDefinition definition, const std::map<std::string, Shape>& inputs, ParameterTable& parameters,
              Findings& findings);

// Creates or finds the node's parameters. `shared` maps the net's `param` names to parameter names. Throws Fault.
void bind_parameters(Node& node, std::map<std::string, std::string>& shared, ParameterTable& table);

}  // namespace candor::caffe
