#pragma once

#include <string>
#include <string_view>

namespace candor::report {

constexpr std::string_view kNoValue = "&#8211;";

// Escapes text for use between tags or inside a quoted attribute.
std::string escaped(std::string_view text);
// Turns a JSON key into an escaped heading: "clip_accuracy" gives "clip accuracy".
std::string label(std::string_view key);
// Formats a count, as in "12,500". A value that is not an integer is formatted by score_text().
std::string count_text(double value);
// Formats a score, as in "0.500", "41.2" or "3.00e-05".
std::string score_text(double value);
// Formats a fraction as an escaped percentage, as in "41%", "0.3%" or "<0.1%".
std::string share_text(double share);
// These return "" for a value that is not a valid size or duration.
std::string size_text(double bytes);
std::string time_text(double seconds);

// The functions below take HTML, and do not escape it.
std::string tile(std::string_view name, std::string_view value, std::string_view remark = "", bool is_main = false);
// Wraps `html` in a <div>, or returns "" if it is empty.
std::string wrapped(std::string_view classes, std::string_view html);
// Returns a cell with a bar and a figure. `share` is clamped to [0, 1]. `style` is a class in report.css.
std::string bar_cell(double share, std::string_view style, std::string_view figure);
std::string key(std::string_view style, std::string_view legend);

}  // namespace candor::report
