#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "diag/phrases.h"

namespace candor::report {

std::string escaped(std::string_view text) {
  constexpr std::string_view kMarkup = "&<>\"'";
  std::string result;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t';
    if (is_control) {
      result += fmt::format("&#{};", 0x2400 + c);  // a visible symbol, since the character may be the fault
    } else if (kMarkup.find(c) != std::string_view::npos) {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  return result;
}

std::string label(std::string_view key) {
  static const std::map<std::string_view, std::string_view> kSpellings = {
      {"map", "mAP"},   {"ap", "AP"},      {"iou", "IoU"},        {"dice", "Dice"},     {"voc07", "VOC07"},
      {"coco", "COCO"}, {"top5", "top-5"}, {"train", "training"}, {"val", "validation"}};
  std::string words;
  for (const auto part : std::views::split(key, '_')) {
    const std::string_view word(part.begin(), part.end());
    words += (words.empty() ? "" : " ") + escaped(kSpellings.contains(word) ? kSpellings.at(word) : word);
  }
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

std::string share_text(double share) {
  if (share > 0 && share < 0.001) return "&#60;0.1%";
  if (share > 0.999 && share < 1) return "&#62;99.9%";
  const bool is_near_an_end = (share > 0 && share < 0.0995) || (share >= 0.99 && share < 1);
  return fmt::format("{:.{}f}%", 100 * share, is_near_an_end ? 1 : 0);
}

std::string size_text(double bytes) {
  return bytes > 0 && bytes < 0x1p63 ? bytes_text(static_cast<int64_t>(bytes)) : "";
}

std::string time_text(double seconds) {
  if (seconds >= 0 && seconds < 1e-5) return "&#60;0.01 ms";
  if (seconds >= 0 && seconds < 0.1) return fmt::format("{:.2g} ms", 1e3 * std::min(seconds, 0.099));
  return seconds > 0 && seconds < 1e12 ? duration_text(seconds) : "";
}

std::string tile(std::string_view name, std::string_view value, std::string_view remark, bool is_main) {
  return fmt::format("<div class=\"card tile{}\"><span>{}</span><b>{}</b><span>{}</span></div>\n",
                     is_main ? " main" : "", name, value, remark);
}

std::string wrapped(std::string_view classes, std::string_view html) {
  return html.empty() ? "" : fmt::format("<div class=\"{}\">\n{}</div>\n", classes, html);
}

std::string bar_cell(double share, std::string_view style, std::string_view figure) {
  return fmt::format(
      R"(<td><span class="bar {}"><i style="width:{:.1f}%"></i></span><span class="figure">{}</span></td>)", style,
      share > 0 ? std::min(share, 1.0) * 100 : 0, figure);
}

std::string key(std::string_view style, std::string_view legend) {
  return legend.empty() ? "" : fmt::format(R"(<span class="key {}">{}</span>)", style, legend);
}

}  // namespace candor::report
