#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "weights/weight_file.h"

// What Lua Torch's torch.save writes, as data. Values may share children and form cycles.
namespace candor::weights::torch7 {

struct Value {
  enum class Kind : std::uint8_t { Nil, Number, Boolean, String, Table, Function, Object, Tensor, Storage };

  Kind kind = Kind::Nil;
  Element element = Element::Float32;  // of a tensor or storage
  double number = 0;                   // 0 or 1 for a boolean
  std::string_view text;               // a string, or a class such as "nn.Linear"
  std::string_view bytes;              // a storage's elements
  std::vector<int64_t> layout;         // a tensor's sizes, its strides, and its first element counted from 1
  std::vector<const Value*> items;     // a table's keys and values in turn; else the fields or the storage come last

  // An object's fields, a table itself, or nil.
  [[nodiscard]] const Value& table() const;
  // Nil if there is no such field. Takes time in proportion to the table's size, as does list().
  [[nodiscard]] const Value& operator[](std::string_view key) const;
  // The values at 1, 2, ... up to the first gap.
  [[nodiscard]] std::vector<const Value*> list() const;

  [[nodiscard]] bool is_nil() const { return kind == Kind::Nil; }
  [[nodiscard]] double number_or(double absent) const { return is_nil() ? absent : number; }
  // The class without its package.
  [[nodiscard]] std::string_view short_class() const { return text.substr(text.rfind('.') + 1); }
  [[nodiscard]] std::vector<int64_t> shape() const { return {layout.begin(), layout.begin() + layout.size() / 2}; }
};

// Points into the bytes that it was parsed from.
struct Document {
  std::deque<Value> values;
  std::vector<const Value*> roots;  // torch.save writes one; a program that keeps the file open may write more
};

// Takes time and memory in proportion to the file's size, and no stack. Functions are kept as their upvalues alone.
// Throws Malformed.
Document parse(std::string_view bytes);

}  // namespace candor::weights::torch7
