#pragma once

#include <optional>

#include "diag/finding.h"
#include "formats/prototxt.h"

namespace candor::caffe {

using Shape = std::vector<int64_t>;

// A view of a message that has passed the schema, or of one that is absent. Reading a field marks it, so that those
// which nothing reads can be reported.
class Fields {
 public:
  explicit Fields(const ProtoField& message) : message_(&message), origin_(message.name.origin) {}

  [[nodiscard]] bool has(std::string_view name) const;
  // Of the field's last value or, if there is none, of this message.
  [[nodiscard]] Origin origin(std::string_view name = {}) const;

  [[nodiscard]] Fields message(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name, int64_t fallback) const;
  [[nodiscard]] std::optional<int64_t> integer(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name, double fallback) const;
  [[nodiscard]] bool is_on(std::string_view name, bool fallback = false) const;
  // A text, or the name of a choice.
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

// Nothing if it is not such a number, as protobuf writes them.
std::optional<int64_t> proto_integer(const std::string& word);
std::optional<double> proto_number(const std::string& word);

// "did you mean ...?" if `typed` is near one of `choices`, and else a list of them.
std::string advice_among(std::string_view typed, const std::vector<std::string>& choices);

// One finding for each name among the fields under `message` that nothing has read.
void report_unread(const ProtoField& message, const std::string& layer, Findings& findings);

}  // namespace candor::caffe
