#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "weights/weight_file.h"

// The values in a Lua Torch file, as plain data. They may share children and form cycles.
namespace candor::weights::torch7 {

struct Value {
  enum class Kind : std::uint8_t { Nil, Number, Boolean, String, Table, Function, Object, Tensor, Storage };

  Kind kind = Kind::Nil;
  Element element = Element::Float32;  // the dtype of a tensor or a storage
  double number = 0;                   // 0 or 1 for a boolean
  std::string_view text;               // a string, or a class such as "nn.Linear"
  std::string_view bytes;              // a storage's elements
  std::vector<int64_t> layout;         // a tensor's sizes, then its strides, then its storage offset counted from 1
  std::vector<const Value*> items;     // a table's keys and values in turn; other kinds end with fields or a storage

  // Returns an object's table of fields, a table itself, or nil for any other value.
  [[nodiscard]] const Value& table() const;
  // Returns nil if there is no such field. This and list() take time linear in the table's size.
  [[nodiscard]] const Value& operator[](std::string_view key) const;
  // Returns the table's array part: the values at keys 1, 2, ... up to the first gap.
  [[nodiscard]] std::vector<const Value*> list() const;

  [[nodiscard]] bool is_nil() const { return kind == Kind::Nil; }
  [[nodiscard]] double number_or(double absent) const { return is_nil() ? absent : number; }
  // Returns the class name without its package.
  [[nodiscard]] std::string_view short_class() const { return text.substr(text.rfind('.') + 1); }
  [[nodiscard]] std::vector<int64_t> shape() const { return {layout.begin(), layout.begin() + layout.size() / 2}; }
};

// A parsed file. It points into the bytes that it was parsed from.
struct Document {
  std::deque<Value> values;
  std::vector<const Value*> roots;  // torch.save writes one; a program that keeps the file open may write more
};

// Takes time and memory linear in the file's size, and does not recurse. Only the upvalues of a function are kept.
// Throws Malformed.
Document parse(std::string_view bytes);

}  // namespace candor::weights::torch7
