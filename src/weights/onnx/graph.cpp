#include "weights/onnx/graph.h"

#include <fmt/format.h>

#include <span>

#include "weights/bytes.h"

namespace candor::onnx {

std::string Graph::unique(const std::string& name) {
  for (int& uses = uses_of_names_[name]; uses++ > 0;) {
    std::string numbered = fmt::format("{}_{}", name, uses);
    if (uses_of_names_.try_emplace(numbered, 1).second) return numbered;
  }
  return name;
}

Value Graph::input(const std::string& name, Element element, std::vector<Axis> shape, std::string meaning) {
  return inputs_.emplace_back(Value{this, unique(name), element}, std::move(shape), std::move(meaning)).value;
}

void Graph::output(const std::string& name, const Value& value, std::vector<Axis> shape, std::string meaning) {
  outputs_.emplace_back(Value{this, unique(name), value.element}, std::move(shape), std::move(meaning));
  add_node("Identity", {value}, {outputs_.back().value}, {});
}

Value Graph::weight(weights::StoredTensor tensor) {
  const auto [entry, is_new] = weights_.try_emplace({tensor.name, tensor.shape});
  if (is_new) {
    tensor.name = unique(tensor.name);
    entry->second = {this, tensor.name, tensor.element};
    tensors_.push_back(std::move(tensor));
  }
  return entry->second;
}

Value Graph::weight(std::string name, Integers shape, std::vector<float> values) {
  return weight(weights::float_tensor(std::move(name), std::move(shape), std::move(values)));
}

Value Graph::literal(Element element, const Integers& shape, std::string bytes) {
  const auto [entry, is_new] = literals_.try_emplace({element, shape, std::move(bytes)});
  if (is_new) {
    entry->second = {this, unique(fmt::format("constant/{}", literals_.size())), element};
    tensors_.push_back({entry->second.name, element, shape, std::get<std::string>(entry->first)});
  }
  return entry->second;
}

Value Graph::constant(Element element, const Integers& shape, const std::vector<double>& values) {
  std::string bytes;
  for (const double value : values) {
    if (element == Element::Int32) weights::append_number(bytes, static_cast<int32_t>(value));
    if (element == Element::Int64) weights::append_number(bytes, static_cast<int64_t>(value));
    if (element == Element::Float32) weights::append_number(bytes, static_cast<float>(value));
    if (element == Element::Float64) weights::append_number(bytes, value);
  }
  return literal(element, shape, std::move(bytes));
}

Value Graph::integers(const Integers& values) {
  std::string bytes;
  for (const int64_t value : values) weights::append_number(bytes, value);
  return literal(Element::Int64, {std::ssize(values)}, std::move(bytes));
}

Values Graph::apply(std::string_view op, const Values& inputs, const std::vector<Element>& results,
                    const Attributes& attributes) {
  Values made;
  for (const Element element : results) made.push_back({this, unique(fmt::format("{}/{}", layer, op)), element});
  add_node(op, inputs, made, attributes);
  return made;
}

Values Graph::scan(const Values& states, const Values& sequences, const std::function<Values(const Values&)>& step) {
  Values inputs = states;
  inputs.insert(inputs.end(), sequences.begin(), sequences.end());
  Values given;
  for (const Value& input : inputs) given.push_back({this, unique(layer + "/step"), input.element});

  const auto first = std::ssize(nodes_);
  Values results;
  std::vector<Element> elements;
  for (const Value& result : step(given)) {
    results.push_back(apply("Identity", {result}, {result.element}).front());  // a graph's outputs must differ
    elements.push_back(result.element);
  }
  std::vector<std::string> nodes;
  std::vector<std::string> reads;
  for (const Node& node : std::span(nodes_).subspan(first)) {
    nodes.push_back(node.bytes);
    reads.insert(reads.end(), node.reads.begin(), node.reads.end());
  }
  nodes_.resize(first);

  Values made =
      apply("Scan", inputs, elements,
            {{"num_scan_inputs", sequences.size()}, {"body", unique(layer + "/body"), given, nodes, results}});
  nodes_.back().reads.insert(nodes_.back().reads.end(), reads.begin(), reads.end());
  return made;
}

}  // namespace candor::onnx
