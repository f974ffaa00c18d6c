#pragma once

#include <limits>

#include "weights/onnx/graph.h"

// Functions that add ONNX nodes. They broadcast as NumPy does, and all work with dynamic shapes.
namespace candor::onnx {

// The `end` of a slice that runs to the end of its axis.
constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

// A Value, or a scalar that takes the dtype of the other operand.
struct Operand {
  Operand(Value given) : value(std::move(given)) {}
  Operand(double given) : number(given) {}

  Value value;
  double number = 0;
};

// Adds a node with one output, which has the dtype of the first input.
Value op(std::string_view name, const Values& inputs, const Attributes& attributes = {});
Value cast(const Value& x, Element element);

// No node is added for an identity such as x + 0 or x * 1. Integer division rounds towards zero.
Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value minimum(const Operand& a, const Operand& b);
Value maximum(const Operand& a, const Operand& b);
Value clamp(const Value& x, const Operand& low, const Operand& high);
Value power(const Value& x, double exponent);
Value equal(const Operand& a, const Operand& b);
Value greater(const Operand& a, const Operand& b);
Value where(const Value& condition, const Operand& yes, const Operand& no);

// Returns x.shape[first:end] as Int64.
Value shape_of(const Value& x, int64_t first = 0, int64_t end = kToEnd);
// Returns x.shape[axis] as an Int64 scalar.
Value length_of(const Value& x, int64_t axis);
// Like torch.arange(count). The result has the dtype of the scalar `count`.
Value range(const Value& count);
// Like torch.full(shape, number), in Float32.
Value filled(const Value& shape, double number);

// A length of 0 copies that of the same input axis, and -1 is inferred.
Value reshape(const Value& x, const Integers& shape);
// The new shape is the concatenation of `parts`.
Value reshape(const Value& x, const Values& parts);
// Flattens to a matrix, whose columns are the axes from `axis` on.
Value flatten(const Value& x, int64_t axis);
Value transpose(const Value& x, const Integers& order);
Value unsqueeze(const Value& x, const Integers& axes);
Value squeeze(const Value& x, int64_t axis);
Value concat(const Values& parts, int64_t axis);
Value slice(const Value& x, int64_t axis, int64_t start, int64_t end = kToEnd, int64_t step = 1);
// Crops `axes` axes, starting with axis `first`, to at most `lengths`. It keeps the start of each axis.
Value corner(const Value& x, int64_t first, int64_t axes, const Value& lengths);
Value gather(const Value& x, int64_t axis, const Value& indices);
// Like torch.select: takes one index of an axis, and drops that axis.
Value pick(const Value& x, int64_t axis, int64_t index);
// Pads the axes from `first` on with a constant.
Value pad(const Value& x, int64_t first, const Integers& before, const Integers& after, double number = 0);
// Pads the ends of `axes` axes, starting with axis `first`, with zeros up to `lengths`.
Value pad_to(const Value& x, int64_t first, int64_t axes, const Value& lengths);

// Returns the integers [first, end).
Integers axes_from(int64_t first, int64_t end);
// `kind` is "Sum", "Mean", "Max" and so on. With no axes, it returns `x` unchanged.
Value reduce(std::string_view kind, const Value& x, const Integers& axes, bool keeps_axes = false);
// Like torch.topk: returns the sorted values and their indices. A tie goes to the lower index.
std::pair<Value, Value> largest(const Value& x, int64_t axis, const Value& count);

}  // namespace candor::onnx
