#include "recipes/caffe/definition/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "diag/phrases.h"

namespace candor::caffe {
namespace {

// Whether ignoring this field leaves the net's results and the solver's updates as the file's author would expect.
bool is_harmless(const ProtoField& field, const ProtoField& parent) {
  static const std::set<std::string_view> kHarmless = {
      "engine",     "prefetch",          "force_nd_im2col", "stable_prod_grad", "force_backward",
      "debug_info", "layer_wise_reduce", "bias_filler",     "share_mode",       "gamma",
      "power",      "stepsize",          "momentum2",       "rms_decay",        "delta",
      "phase"};
  return kHarmless.contains(field.name.value) || parent.name.value.ends_with("filler");
}

}  // namespace

std::optional<int64_t> proto_integer(const std::string& word) {
  char* end = nullptr;
  const int64_t value = std::strtoll(word.c_str(), &end, 0);
  return !word.empty() && *end == '\0' ? std::optional(value) : std::nullopt;
}

std::optional<double> proto_number(const std::string& word) {
  double value = 0;
  const char* end = word.data() + word.size();
  const auto [rest, error] = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value);
  const bool is_whole = rest == end || (rest + 1 == end && (*rest == 'f' || *rest == 'F'));
  return error == std::errc() && is_whole && !std::isnan(value) ? std::optional(value) : std::nullopt;
}

std::string advice_among(std::string_view typed, const std::vector<std::string>& choices) {
  if (const auto similar = closest(typed, choices)) return fmt::format("did you mean '{}'?", *similar);
  return "use one of " + quoted_list(choices, 12);
}

std::vector<const ProtoField*> Fields::all(std::string_view name) const {
  std::vector<const ProtoField*> found;
  if (message_ == nullptr) return found;
  for (const ProtoField& field : message_->fields) {
    if (field.name.value != name) continue;
    field.was_read = true;
    found.push_back(&field);
  }
  return found;
}

bool Fields::has(std::string_view name) const {
  return message_ != nullptr &&
         std::ranges::any_of(message_->fields, [&](const ProtoField& field) { return field.name.value == name; });
}

Origin Fields::origin(std::string_view name) const {
  if (!has(name)) return origin_;
  return std::find_if(message_->fields.rbegin(), message_->fields.rend(),
                      [&](const ProtoField& field) { return field.name.value == name; })
      ->value.origin;
}

Fields Fields::message(std::string_view name) const { return has(name) ? Fields(*all(name).back()) : Fields(origin_); }

std::optional<int64_t> Fields::integer(std::string_view name) const {
  return has(name) ? std::optional(integers(name).back()) : std::nullopt;
}

int64_t Fields::integer(std::string_view name, int64_t fallback) const { return integer(name).value_or(fallback); }

double Fields::number(std::string_view name, double fallback) const {
  return has(name) ? numbers(name).back() : fallback;
}

bool Fields::is_on(std::string_view name, bool fallback) const { return has(name) ? text(name) == "true" : fallback; }

std::string Fields::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? all(name).back()->value.value : std::string(fallback);
}

std::vector<Fields> Fields::messages(std::string_view name) const {
  std::vector<Fields> found;
  for (const ProtoField* field : all(name)) found.emplace_back(*field);
  return found;
}

std::vector<int64_t> Fields::integers(std::string_view name) const {
  std::vector<int64_t> found;
  for (const ProtoField* field : all(name)) found.push_back(proto_integer(field->value.value).value());
  return found;
}

std::vector<double> Fields::numbers(std::string_view name) const {
  std::vector<double> found;
  for (const ProtoField* field : all(name)) found.push_back(proto_number(field->value.value).value());
  return found;
}

std::vector<Sourced<std::string>> Fields::texts(std::string_view name) const {
  std::vector<Sourced<std::string>> found;
  for (const ProtoField* field : all(name)) found.push_back(field->value);
  return found;
}

void Fields::refuse(std::string_view name, std::string message, std::string fix) const {
  throw Fault(
      {.code = Code::FieldInvalid, .where = origin(name), .message = std::move(message), .fix = std::move(fix)});
}

int64_t Fields::positive(std::string_view name, std::optional<int64_t> fallback) const {
  if (!has(name) && !fallback) refuse(name, fmt::format("{} is missing", name), fmt::format("add `{}: N`", name));
  const int64_t value = has(name) ? integers(name).back() : *fallback;
  if (value < 1) refuse(name, fmt::format("{} is {}", name, value), "make it 1 or more");
  return value;
}

Sourced<std::string> Fields::required_text(std::string_view name) const {
  if (text(name).empty()) refuse(name, fmt::format("{} is missing", name), fmt::format("add `{}: \"...\"`", name));
  return texts(name).back();
}

std::string Fields::one_of(std::string_view name, const std::vector<std::string>& choices,
                           std::string_view fallback) const {
  std::string value = text(name, fallback);
  if (std::ranges::count(choices, value) > 0) return value;
  refuse(name, has(name) ? fmt::format("there is no {} '{}'", name, value) : fmt::format("{} is missing", name),
         advice_among(value, choices));
}

void report_unread(const ProtoField& message, const std::string& layer, Findings& findings) {
  for (const ProtoField& field : message.fields) {
    if (field.was_read) {
      if (!field.name.value.ends_with("net_param")) report_unread(field, layer, findings);
      continue;
    }
    Finding finding{.code = Code::FieldIgnored,
                    .where = in_layer(field.name.origin, layer),
                    .message = fmt::format("{} has no effect here", field.name.value),
                    .fix = "remove it, or move it to where it applies"};
    if (is_harmless(field, message)) finding.severity = Severity::Note;
    findings.add_grouped(field.name.value, finding);
  }
}

}  // namespace candor::caffe
