#pragma once

#include <string>
#include <string_view>

namespace candor::report {

constexpr std::string_view kNoValue = "&#8211;";

// Safe between tags and inside a quoted attribute.
std::string escaped(std::string_view text);
// A key as a heading, escaped: "clip_accuracy" gives "clip accuracy".
std::string label(std::string_view key);
// "12,500"; what is not whole reads as a score.
std::string count_text(double value);
// "0.500", "41.2", "3.00e-05".
std::string score_text(double value);
// "41%", "0.3%", "<0.1%", escaped.
std::string share_text(double share);
// Nothing for what is no number of bytes, or of seconds.
std::string size_text(double bytes);
std::string time_text(double seconds);

// These take HTML.
std::string tile(std::string_view name, std::string_view value, std::string_view remark = "", bool is_main = false);
// Nothing if `html` is empty.
std::string wrapped(std::string_view classes, std::string_view html);
// `share` is cut to 0..1. `style` is a class in report.css.
std::string bar(double share, std::string_view style = "training");
std::string key(std::string_view style, std::string_view legend);

}  // namespace candor::report
