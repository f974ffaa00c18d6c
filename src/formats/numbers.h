#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace candor {

// Parses all of `text` as a number. Spaces and a plus sign are not accepted.
template <class Number>
std::optional<Number> number_from(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Parses a non-negative integer.
inline std::optional<int64_t> whole_number(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : number_from<int64_t>(text);
}

}  // namespace candor
