#include "weights/onnx/operators.h"

#include <algorithm>
#include <numeric>

namespace candor::onnx {
namespace {

bool is_number(const Operand& operand, double number) {
  return operand.value.graph == nullptr && operand.number == number;
}

Values as_values(const Operand& a, const Operand& b) {
  const Value& model = a.value.graph != nullptr ? a.value : b.value;
  const auto value_of = [&](const Operand& operand) {
    return operand.value.graph != nullptr ? operand.value : model.graph->scalar(model.element, operand.number);
  };
  return {value_of(a), value_of(b)};
}

Value typed_op(Element element, std::string_view name, const Values& inputs, const Attributes& attributes = {}) {
  return inputs.front().graph->apply(name, inputs, {element}, attributes).front();
}

}  // namespace

Value op(std::string_view name, const Values& inputs, const Attributes& attributes) {
  return typed_op(inputs.front().element, name, inputs, attributes);
}

Value cast(const Value& x, Element element) {
  return x.element == element ? x : typed_op(element, "Cast", {x}, {{"to", type_number(element)}});
}

Value operator+(const Operand& a, const Operand& b) { return is_number(b, 0) ? a.value : op("Add", as_values(a, b)); }
Value operator-(const Operand& a, const Operand& b) { return is_number(b, 0) ? a.value : op("Sub", as_values(a, b)); }
Value operator*(const Operand& a, const Operand& b) { return is_number(b, 1) ? a.value : op("Mul", as_values(a, b)); }
Value operator/(const Operand& a, const Operand& b) { return is_number(b, 1) ? a.value : op("Div", as_values(a, b)); }
Value minimum(const Operand& a, const Operand& b) { return op("Min", as_values(a, b)); }
Value maximum(const Operand& a, const Operand& b) { return op("Max", as_values(a, b)); }
Value clamp(const Value& x, const Operand& low, const Operand& high) { return minimum(maximum(x, low), high); }
Value power(const Value& x, double exponent) { return exponent == 1 ? x : op("Pow", as_values(x, exponent)); }
Value equal(const Operand& a, const Operand& b) { return typed_op(Element::Bool, "Equal", as_values(a, b)); }
Value greater(const Operand& a, const Operand& b) { return typed_op(Element::Bool, "Greater", as_values(a, b)); }

Value where(const Value& condition, const Operand& yes, const Operand& no) {
  const Values choices = as_values(yes, no);
  return typed_op(choices[0].element, "Where", {condition, choices[0], choices[1]});
}

Value shape_of(const Value& x, int64_t first, int64_t end) {
  Attributes bounds = {{"start", first}};
  if (end != kToEnd) bounds.emplace_back("end", end);
  return typed_op(Element::Int64, "Shape", {x}, bounds);
}

Value length_of(const Value& x, int64_t axis) { return pick(shape_of(x), 0, axis); }

Value range(const Value& count) {
  return op("Range", {count.graph->scalar(count.element, 0), count, count.graph->scalar(count.element, 1)});
}

Value filled(const Value& shape, double number) {
  return op("Expand", {shape.graph->scalar(Element::Float32, number), shape});
}

Value reshape(const Value& x, const Integers& shape) { return op("Reshape", {x, x.graph->integers(shape)}); }
Value reshape(const Value& x, const Values& parts) { return op("Reshape", {x, concat(parts, 0)}); }
Value flatten(const Value& x, int64_t axis) { return op("Flatten", {x}, {{"axis", axis}}); }
Value transpose(const Value& x, const Integers& order) { return op("Transpose", {x}, {{"perm", order}}); }

Value unsqueeze(const Value& x, const Integers& axes) {
  return axes.empty() ? x : op("Unsqueeze", {x, x.graph->integers(axes)});
}

Value squeeze(const Value& x, int64_t axis) { return op("Squeeze", {x, x.graph->integers({axis})}); }

Value concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : op("Concat", parts, {{"axis", axis}});
}

Value slice(const Value& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  if (start == 0 && end == kToEnd && step == 1) return x;
  Graph& graph = *x.graph;
  return op("Slice",
            {x, graph.integers({start}), graph.integers({end}), graph.integers({axis}), graph.integers({step})});
}

Value corner(const Value& x, int64_t first, int64_t axes, const Value& lengths) {
  return op("Slice",
            {x, x.graph->integers(Integers(axes, 0)), lengths, x.graph->integers(axes_from(first, first + axes))});
}

Value gather(const Value& x, int64_t axis, const Value& indices) {
  return op("Gather", {x, indices}, {{"axis", axis}});
}

Value pick(const Value& x, int64_t axis, int64_t index) {
  return gather(x, axis, x.graph->scalar(Element::Int64, static_cast<double>(index)));
}

Value pad(const Value& x, int64_t first, const Integers& before, const Integers& after, double number) {
  Integers both = before;
  both.insert(both.end(), after.begin(), after.end());
  if (std::ranges::count(both, 0) == std::ssize(both)) return x;
  Graph& graph = *x.graph;
  return op("Pad", {x, graph.integers(both), graph.scalar(x.element, number),
                    graph.integers(axes_from(first, first + std::ssize(before)))});
}

Value pad_to(const Value& x, int64_t first, int64_t axes, const Value& lengths) {
  Graph& graph = *x.graph;
  const Value both = concat({graph.integers(Integers(axes, 0)), lengths - shape_of(x, first, first + axes)}, 0);
  return op("Pad", {x, both, {}, graph.integers(axes_from(first, first + axes))});
}

Integers axes_from(int64_t first, int64_t end) {
  Integers axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value reduce(std::string_view kind, const Value& x, const Integers& axes, bool keeps_axes) {
  if (axes.empty()) return x;
  return op("Reduce" + std::string(kind), {x, x.graph->integers(axes)}, {{"keepdims", keeps_axes}});
}

std::pair<Value, Value> largest(const Value& x, int64_t axis, const Value& count) {
  const Values found = x.graph->apply("TopK", {x, count}, {x.element, Element::Int64}, {{"axis", axis}});
  return {found[0], found[1]};
}

}  // namespace candor::onnx
