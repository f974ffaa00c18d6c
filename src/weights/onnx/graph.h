#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "weights/weight_file.h"

// A model in ONNX's format, at opset 18.
namespace candor::onnx {

using weights::Element;
using Integers = std::vector<int64_t>;

class Graph;

// A tensor that the graph is given, holds or computes. An empty one stands for an optional input that is left out.
struct Value {
  Graph* graph = nullptr;
  std::string name;
  Element element = Element::Float32;
};
using Values = std::vector<Value>;

struct Attribute {
  template <std::integral Integer>
  Attribute(std::string_view name, Integer value) : bytes(of_integer(name, value)) {}
  Attribute(std::string_view name, double value);
  Attribute(std::string_view name, const Integers& values);
  explicit Attribute(std::string encoded) : bytes(std::move(encoded)) {}

  std::string bytes;  // an AttributeProto

 private:
  static std::string of_integer(std::string_view name, int64_t value);
};
using Attributes = std::vector<Attribute>;

// Of a fixed length, or of any length and with a name. Axes of one name have one length.
struct Axis {
  Axis(int64_t fixed) : length(fixed) {}
  Axis(std::string open) : name(std::move(open)) {}
  Axis(const char* open) : name(open) {}

  int64_t length = 0;
  std::string name;
};

// An input or an output.
struct Port {
  Value value;
  std::vector<Axis> shape;
  std::string meaning;
};

// Its values point to it, so it stays where it is. A name that is taken gets a number.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Value input(const std::string& name, Element element, std::vector<Axis> shape, std::string meaning);
  void output(const std::string& name, const Value& value, std::vector<Axis> shape, std::string meaning);

  // Tensors of one name and shape are stored once.
  Value weight(weights::StoredTensor tensor);
  Value weight(std::string name, Integers shape, std::vector<float> values);
  // Of Int32, Int64, Float32 or Float64.
  Value constant(Element element, const Integers& shape, const std::vector<double>& values);
  Value scalar(Element element, double value) { return constant(element, {}, {value}); }
  Value integers(const Integers& values);

  // A node, with an output of each of `results`.
  Values apply(std::string_view op, const Values& inputs, const std::vector<Element>& results,
               const Attributes& attributes = {});

  // Calls `step` once, with the states and one row of each sequence. It returns the next states, and then rows of
  // results. Returned are the last states, and then those results for all the rows.
  Values scan(const Values& states, const Values& sequences, const std::function<Values(const Values&)>& step);

  [[nodiscard]] const std::vector<Port>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return outputs_; }

  // Leaves out what no output needs. Equal graphs give equal bytes. Throws Fault: export-unsupported or write-failed.
  void write(const Path& path, std::string_view title, std::string_view candor_version) const;

  std::string layer;  // new nodes are named after it
  std::map<std::string, std::string> metadata;

 private:
  struct Node {
    std::vector<std::string> reads;
    std::vector<std::string> writes;
    std::string bytes;  // a NodeProto
  };

  std::string unique(const std::string& name);
  Value literal(Element element, const Integers& shape, std::string bytes);
  void add_node(std::string_view op, const Values& inputs, const Values& results, const Attributes& attributes);

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Node> nodes_;
  std::vector<weights::StoredTensor> tensors_;
  std::map<std::pair<std::string, Integers>, Value> weights_;
  std::map<std::tuple<Element, Integers, std::string>, Value> literals_;
  std::map<std::string, int> uses_of_names_;
};

// ONNX's number for it.
int64_t type_number(Element element);

}  // namespace candor::onnx
