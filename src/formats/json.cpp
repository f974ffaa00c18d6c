#include "formats/json.h"

#include "formats/unicode.h"

namespace candor {
namespace {

Json with_strings_escaped(const Json& value) {
  if (value.is_string()) return with_bytes_escaped(value.get_ref<const std::string&>());
  if (!value.is_structured()) return value;
  Json escaped(value.type());
  for (const auto& [key, item] : value.items()) {
    (value.is_array() ? escaped.emplace_back() : escaped[with_bytes_escaped(key)]) = with_strings_escaped(item);
  }
  return escaped;
}

}  // namespace

std::string json_text(const Json& value, int indent) {
  try {
    return value.dump(indent);
  } catch (const Json::type_error&) {
    return with_strings_escaped(value).dump(indent);
  }
}

}  // namespace candor
