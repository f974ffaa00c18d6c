#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace candor::report {

std::string escaped(std::string_view text) {
  constexpr std::string_view kMarkup = "&<>\"'";
  std::string result;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t';
    if (is_control) {
      result += fmt::format("&#{};", 0x2400 + c);  // its picture: a stray one may be the very fault
    } else if (kMarkup.find(c) != std::string_view::npos) {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  return result;
}

std::string label(std::string_view key) {
  std::string words = escaped(key);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string count_text(double value) {
  if (value != std::trunc(value) || value < 0 || value >= 1e15) return score_text(value);
  return fmt::format("{}", fmt::group_digits(std::llround(value)));
}

std::string score_text(double value) {
  const double size = std::abs(value);
  if (size >= 1e6 || (size < 1e-3 && size > 0)) return fmt::format("{:.2e}", value);
  return fmt::format("{:.{}f}", value, size < 10 ? 3 : 1);
}

std::string section(std::string_view title, std::string_view body) {
  return body.empty() ? "" : fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", title, body);
}

}  // namespace candor::report
