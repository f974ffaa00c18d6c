#include "recipes/caffe/definition/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "diag/phrases.h"

namespace candor::caffe {
namespace {

using FieldTypes = std::map<std::string, std::string>;

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

const std::map<std::string, FieldTypes, std::less<>>& parsed_schemas() {
  static const auto all = [] {
    std::map<std::string, FieldTypes, std::less<>> schemas;
    for (const MessageSchema& schema : message_schemas()) {
      const std::string name(schema.name);
      for (const std::string& entry : split_at(schema.fields, ' '))
        schemas[name][entry.substr(0, entry.find(':'))] = entry.substr(entry.find(':') + 1);
      if (name.ends_with("_param")) schemas["layer"][name] = schemas["layers"][name] = "@" + name;
    }
    return schemas;
  }();
  return all;
}

std::string advice_for_unknown(const std::string& name, const FieldTypes& known) {
  std::vector<std::string> names;
  for (const auto& entry : known) names.push_back(entry.first);
  std::vector<std::string> homes;
  for (const auto& [schema, types] : parsed_schemas()) {
    if (types.contains(name)) homes.push_back(schema);
  }
  if (name == "blobs") return "keep weights in a .caffemodel, and pass --weights";
  if (name == "layer")
    return "it may be that a '}' is missing above; a net from before 2014 needs Caffe's upgrade_net_proto_text";
  if (!homes.empty())
    return fmt::format("it is a field of {}: move it, or see that the braces above it are right",
                       quoted_list(homes, 4));
  return advice_among(name, names);
}

// Describes the expected value if the field does not match `type`. Returns an empty string if it does.
std::string unmet_kind(ProtoField& field, const std::string& type) {
  using enum ProtoField::Kind;
  std::string& word = field.value.value;
  if (type[0] == '@') return field.kind == Message ? "" : "fields in { }";
  if (type == "s") return field.kind == Text ? "" : "a text in quotes";
  const bool is_word = field.kind == Word;
  const auto integer = is_word ? proto_integer(word) : std::nullopt;
  if (type == "f") return is_word && proto_number(word) ? "" : "a number, with no quotes";
  if (type == "i" || type == "u") {
    const int64_t least = type == "u" ? 0 : INT32_MIN;
    return integer && *integer >= least && *integer <= INT32_MAX
               ? ""
               : fmt::format("a whole number from {} to {}", least, INT32_MAX);
  }
  if (type == "b" && (word == "True" || word == "t")) word = "true";
  if (type == "b" && (word == "False" || word == "f")) word = "false";
  std::vector<std::string> choices = split_at(type == "b" ? "false|true" : type, '|');
  if (integer && *integer >= 0 && *integer < std::ssize(choices)) word = choices[*integer];
  std::erase(choices, "");
  if (is_word && std::ranges::count(choices, word) > 0) return "";
  if (const auto similar = closest(word, choices)) return fmt::format("{} with no quotes, if that is meant", *similar);
  return "one of " + quoted_list(choices, 8);
}

std::string text_in(const ProtoField& message, std::string_view name) {
  const auto found =
      std::ranges::find_if(message.fields, [&](const ProtoField& field) { return field.name.value == name; });
  return found == message.fields.end() ? "" : found->value.value;
}

std::optional<Finding> fault_of(ProtoField& field, const ProtoField& parent, const FieldTypes& types,
                                std::map<std::string, Origin>& seen) {
  const std::string& name = field.name.value;
  const auto type = types.find(name);
  if (type == types.end()) {
    return Finding{.code = Code::FieldUnknown,
                   .where = field.name.origin,
                   .message = fmt::format("{} has no field '{}'",
                                          parent.name.value.empty() ? "the file" : parent.name.value, name),
                   .fix = advice_for_unknown(name, types)};
  }
  if (const auto [earlier, is_first] = seen.try_emplace(name, field.name.origin);
      !is_first && !type->second.ends_with('*')) {
    return Finding{.code = Code::FieldInvalid,
                   .where = field.name.origin,
                   .message = fmt::format("{} is given twice", name),
                   .fix = "keep one",
                   .related = {{earlier->second, "has the first"}}};
  }
  const std::string wanted = unmet_kind(field, type->second.substr(0, type->second.find('*')));
  if (wanted.empty()) return std::nullopt;
  const bool is_message = field.kind == ProtoField::Kind::Message;
  return Finding{.code = Code::FieldInvalid,
                 .where = field.value.origin,
                 .message = fmt::format("{} can't be {}", name,
                                        is_message ? "a message" : fmt::format("'{:.60}'", field.value.value)),
                 .fix = "write " + wanted};
}

void check_message(ProtoField& message, std::string_view schema, std::string layer, const KnowsType& knows_type,
                   Findings& findings) {
  const FieldTypes& types = parsed_schemas().find(schema)->second;
  if (schema.starts_with("layer")) layer = text_in(message, "name");
  if (schema == "layer" && !knows_type(text_in(message, "type")))
    std::erase_if(message.fields, [](const ProtoField& field) { return field.name.value.ends_with("_param"); });
  std::map<std::string, Origin> seen;
  for (ProtoField& field : message.fields) {
    if (std::optional<Finding> fault = fault_of(field, message, types, seen)) {
      fault->where.layer = layer;
      findings.add_grouped(fault->message, *fault);
      field = {};
    } else if (const std::string& type = types.at(field.name.value); type[0] == '@') {
      check_message(field, type.substr(1, type.find('*') - 1), layer, knows_type, findings);
    }
  }
}

}  // namespace

void apply_schema(ProtoField& message, std::string_view schema, const KnowsType& knows_type, Findings& findings) {
  check_message(message, schema, "", knows_type, findings);
}

bool is_flawed(const ProtoField& message) {
  return std::ranges::any_of(message.fields, [](const ProtoField& field) {
    return field.name.value.empty() || (!field.name.value.ends_with("net_param") && is_flawed(field));
  });
}

}  // namespace candor::caffe
