#pragma once

#include <optional>

#include "diag/finding.h"
#include "formats/prototxt.h"

namespace candor::caffe {

using Shape = std::vector<int64_t>;

// A view of a prototxt message that has passed the schema check, or of an absent one. Reading a field marks it, so that
// unused fields can be reported.
class Fields {
 public:
  explicit Fields(const ProtoField& message) : message_(&message), origin_(message.name.origin) {}

  [[nodiscard]] bool has(std::string_view name) const;
  // Returns the origin of the field's last value, or of this message if the field is absent.
  [[nodiscard]] Origin origin(std::string_view name = {}) const;

  [[nodiscard]] Fields message(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name, int64_t fallback) const;
  [[nodiscard]] std::optional<int64_t> integer(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name, double fallback) const;
  [[nodiscard]] bool is_on(std::string_view name, bool fallback = false) const;
  // Returns a string field, or the name of an enum value.
  [[nodiscard]] std::string text(std::string_view name, std::string_view fallback = {}) const;

  [[nodiscard]] std::vector<Fields> messages(std::string_view name) const;
  [[nodiscard]] std::vector<int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  [[nodiscard]] std::vector<Sourced<std::string>> texts(std::string_view name) const;
  [[nodiscard]] std::vector<const ProtoField*> all(std::string_view name) const;

  // These throw Fault: field-invalid.
  [[nodiscard]] int64_t positive(std::string_view name, std::optional<int64_t> fallback = {}) const;
  [[nodiscard]] Sourced<std::string> required_text(std::string_view name) const;
  [[nodiscard]] std::string one_of(std::string_view name, const std::vector<std::string>& choices,
                                   std::string_view fallback) const;
  [[noreturn]] void refuse(std::string_view name, std::string message, std::string fix) const;

 private:
  explicit Fields(Origin origin) : origin_(std::move(origin)) {}

  const ProtoField* message_ = nullptr;
  Origin origin_;
};

inline Origin in_layer(Origin origin, std::string layer) {
  origin.layer = std::move(layer);
  return origin;
}

// These parse a number in protobuf's text format. They return nullopt if `word` is not one.
std::optional<int64_t> proto_integer(const std::string& word);
std::optional<double> proto_number(const std::string& word);

// Returns "did you mean ...?" if `typed` is close to one of `choices`, and otherwise a list of them.
std::string advice_among(std::string_view typed, const std::vector<std::string>& choices);

// Reports the fields under `message` that were never read, with one finding for each field name.
void report_unread(const ProtoField& message, const std::string& layer, Findings& findings);

}  // namespace candor::caffe
