#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "weights/bytes.h"

namespace candor::weights {

// What a pickle says about a Python value. A call is recorded as an Object, and never made.
struct Value {
  enum class Kind : std::uint8_t { None, Integer, Real, Text, Bytes, List, Dict, Global, Object, Persistent };

  Kind kind = Kind::None;
  int64_t integer = 0;               // bools too
  double real = 0;                   // integers beyond 64 bits too
  std::string_view text;             // Text and Bytes; for a Global, and an Object made by one, its name
  std::string_view module;           // of that name
  std::vector<const Value*> items;   // List: tuples and sets too
  std::vector<const Value*> pairs;   // Dict: key, value, key, value. An Object may have items and pairs too
  const Value* arguments = nullptr;  // Object; Persistent: its id
  const Value* state = nullptr;      // Object: what __setstate__ would get

  // These give a None for what is absent.
  [[nodiscard]] const Value& item(size_t index) const;
  [[nodiscard]] const Value& argument(size_t index) const;
  [[nodiscard]] const Value& attributes() const;
};

// Values may form cycles. Their texts are views of the bytes that were read.
struct Pickle {
  std::deque<Value> values;
  size_t root_index = 0;

  [[nodiscard]] const Value& root() const { return values[root_index]; }
};

// A tensor takes some 30 instructions. At this limit the values fill about 450 MB.
constexpr int64_t kMostInstructions = 4'000'000;

// Reads one pickle of protocol 2 to 5, and leaves `reader` just past it. Throws Malformed.
Pickle unpickle(ByteReader& reader, int64_t most_instructions = kMostInstructions);

}  // namespace candor::weights
