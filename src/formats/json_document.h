#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/text_file.h"

// JSON that people wrote or may have to edit: every key and value knows its place, and repeated keys are kept.
namespace candor {

class JsonDocument;

enum class JsonKind : std::uint8_t { Null, Boolean, Number, String, List, Object };

// A view: its document must outlive it.
class JsonValue {
 public:
  [[nodiscard]] JsonKind kind() const;
  // Of a list or an object, its opening bracket. A string's includes its quotes.
  [[nodiscard]] Origin origin() const;
  // A string without its quotes and escapes; any other scalar as written.
  [[nodiscard]] std::string text() const;
  // Nothing unless it is a number.
  [[nodiscard]] std::optional<double> number() const;
  // Empty unless it is a list.
  [[nodiscard]] std::vector<JsonValue> items() const;
  // Keys and their values in the file's order. Empty unless it is an object.
  [[nodiscard]] std::vector<std::pair<JsonValue, JsonValue>> members() const;

  // Nothing if the key is absent or null. Throws Fault: file-malformed, if it is there twice.
  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const;
  // Throws Fault: file-malformed, unless this is of that kind. `what` names it in the message.
  void expect(JsonKind wanted, std::string_view what) const;
  // Throws Fault: file-malformed, unless the key is there once, with a value of that kind.
  [[nodiscard]] JsonValue at(std::string_view key, JsonKind wanted) const;

 private:
  friend class JsonDocument;
  JsonValue(const JsonDocument* document, uint32_t index) : document_(document), index_(index) {}
  [[nodiscard]] std::string_view token() const;
  [[nodiscard]] JsonValue next() const;

  const JsonDocument* document_;
  uint32_t index_;
};

// Holds the text, and 8 bytes for each key and value.
class JsonDocument {
 public:
  static constexpr size_t kDeepest = 200;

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
    uint32_t extent = 0;  // a scalar's bytes, or the number of nodes inside a list or an object
  };

  TextFile file_;
  std::deque<Node> nodes_;  // in the file's order
};

}  // namespace candor
