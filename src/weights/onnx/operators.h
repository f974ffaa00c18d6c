#pragma once

#include <limits>

#include "weights/onnx/graph.h"

// Nodes, written as expressions. All broadcast as NumPy does, and none depends on the lengths of axes.
namespace candor::onnx {

// As a slice's end.
constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

// A value, or a number that takes the type of the value beside it.
struct Operand {
  Operand(Value given) : value(std::move(given)) {}
  Operand(double given) : number(given) {}

  Value value;
  double number = 0;
};

// Its one result has the type of its first input.
Value op(std::string_view name, const Values& inputs, const Attributes& attributes = {});
Value cast(const Value& x, Element element);

// A node is saved where the number changes nothing. Integers are divided towards zero.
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

// Int64: the lengths from axis `first` up to `end`.
Value shape_of(const Value& x, int64_t first = 0, int64_t end = kToEnd);
// An Int64 scalar.
Value length_of(const Value& x, int64_t axis);
// 0, 1, ... in the type of the scalar `count`.
Value range(const Value& count);
// Float32 zeros, or another number, in the shape that `shape` holds.
Value filled(const Value& shape, double number);

// A length of 0 keeps that of the same axis, and -1 takes what is left.
Value reshape(const Value& x, const Integers& shape);
// The new shape is the `parts` in a row.
Value reshape(const Value& x, const Values& parts);
// To a matrix, whose columns are the axes from `axis` on.
Value flatten(const Value& x, int64_t axis);
Value transpose(const Value& x, const Integers& order);
Value unsqueeze(const Value& x, const Integers& axes);
Value squeeze(const Value& x, int64_t axis);
Value concat(const Values& parts, int64_t axis);
Value slice(const Value& x, int64_t axis, int64_t start, int64_t end = kToEnd, int64_t step = 1);
// The corner of `x` that has the `lengths`, or less, on the axes from `first` on.
Value corner(const Value& x, int64_t first, int64_t axes, const Value& lengths);
Value gather(const Value& x, int64_t axis, const Value& indices);
// One place of an axis, which is dropped.
Value pick(const Value& x, int64_t axis, int64_t index);
// On the axes from `first` on.
Value pad(const Value& x, int64_t first, const Integers& before, const Integers& after, double number = 0);
// With zeros at the ends of the axes from `first` on.
Value pad_to(const Value& x, int64_t first, int64_t axes, const Value& lengths);

// `first`, and the numbers after it up to `end`.
Integers axes_from(int64_t first, int64_t end);
// `kind` is "Sum", "Mean", "Max" and so on. With no axes, nothing changes.
Value reduce(std::string_view kind, const Value& x, const Integers& axes, bool keeps_axes = false);
// The `count` largest along an axis and their places, in order. Of equal values the earlier comes first.
std::pair<Value, Value> largest(const Value& x, int64_t axis, const Value& count);

}  // namespace candor::onnx
