#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/text_file.h"

// A parser for JSON that people write or edit. Every key and value has an Origin, and repeated keys are kept.
namespace candor {

class JsonDocument;

enum class JsonKind : std::uint8_t { Null, Boolean, Number, String, List, Object };

// A view of one value in a JsonDocument, which must outlive it.
class JsonValue {
 public:
  [[nodiscard]] JsonKind kind() const;
  // A list or an object is located at its opening bracket. A string's location includes its quotes.
  [[nodiscard]] Origin origin() const;
  // Returns a string without its quotes and escapes, and any other scalar as it was written.
  [[nodiscard]] std::string text() const;
  // Returns nullopt unless this is a number.
  [[nodiscard]] std::optional<double> number() const;
  // Returns a list's items, and nothing for any other kind.
  [[nodiscard]] std::vector<JsonValue> items() const;
  // Returns an object's keys and values in file order, and nothing for any other kind.
  [[nodiscard]] std::vector<std::pair<JsonValue, JsonValue>> members() const;

  // Returns nullopt if the key is absent or its value is null. Throws Fault: file-malformed, if the key is repeated.
  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const;
  // Throws Fault: file-malformed, unless this value is of the `wanted` kind. `what` names it in the message.
  void expect(JsonKind wanted, std::string_view what) const;
  // Returns a key's value. Throws Fault: file-malformed, unless the key occurs once and its value is of that kind.
  [[nodiscard]] JsonValue at(std::string_view key, JsonKind wanted) const;

 private:
  friend class JsonDocument;
  JsonValue(const JsonDocument* document, uint32_t index) : document_(document), index_(index) {}
  [[nodiscard]] std::string_view token() const;
  [[nodiscard]] JsonValue next() const;

  const JsonDocument* document_;
  uint32_t index_;
};

// Holds the file's text, and an index of 8 bytes for each key and value.
class JsonDocument {
 public:
  // Throws Fault: file-malformed.
  explicit JsonDocument(TextFile file);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  [[nodiscard]] JsonValue root() const { return {this, 0}; }

 private:
  friend class JsonValue;
  class Indexer;

  struct Node {
    uint32_t offset = 0;
    uint32_t extent = 0;  // a scalar's length in bytes, or the number of nodes inside a list or an object
  };

  TextFile file_;
  std::deque<Node> nodes_;  // in the file's order
};

}  // namespace candor
