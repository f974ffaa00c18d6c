#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "weights/bytes.h"

namespace candor::weights {

// A Python value from a pickle, as plain data. A call is recorded as an Object, and is never executed.
struct Value {
  enum class Kind : std::uint8_t { None, Integer, Real, Text, Bytes, List, Dict, Global, Object, Persistent };

  Kind kind = Kind::None;
  int64_t integer = 0;               // bools too
  double real = 0;                   // integers beyond 64 bits too
  std::string_view text;             // the contents of Text and Bytes, or the name of a Global or an Object's class
  std::string_view module;           // the module that defines that name
  std::vector<const Value*> items;   // List: tuples and sets too
  std::vector<const Value*> pairs;   // Dict: key, value, key, value. An Object may have items and pairs too
  const Value* arguments = nullptr;  // an Object's arguments, or a Persistent's id
  const Value* state = nullptr;      // Object: what __setstate__ would get

  // These return a None value if the part is absent.
  [[nodiscard]] const Value& item(size_t index) const;
  [[nodiscard]] const Value& argument(size_t index) const;
  [[nodiscard]] const Value& attributes() const;
};

// Values may form cycles. Their strings are views into the bytes that were read.
struct Pickle {
  std::deque<Value> values;
  size_t root_index = 0;

  [[nodiscard]] const Value& root() const { return values[root_index]; }
};

// A tensor takes about 30 opcodes. At this limit, the values take about 450 MB.
constexpr int64_t kMostInstructions = 4'000'000;

// Reads one pickle of protocol 2 to 5, and leaves `reader` just past it. Throws Malformed.
Pickle unpickle(ByteReader& reader, int64_t most_instructions = kMostInstructions);

}  // namespace candor::weights
