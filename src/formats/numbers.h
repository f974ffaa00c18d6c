#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace candor {

// The number that all of `text` spells, with no spaces and no plus sign.
template <class Number>
std::optional<Number> number_from(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Of digits alone.
inline std::optional<int64_t> whole_number(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : number_from<int64_t>(text);
}

}  // namespace candor
