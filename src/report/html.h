#pragma once

#include <string>
#include <string_view>

namespace candor::report {

// Safe between tags and inside a quoted attribute.
std::string escaped(std::string_view text);
// A key as a heading, escaped: "clip_accuracy" gives "clip accuracy".
std::string label(std::string_view key);
// "12,500"; what is not whole reads as a score.
std::string count_text(double value);
// "0.500", "41.2", "3.00e-05".
std::string score_text(double value);
// Nothing if `body` is empty.
std::string section(std::string_view title, std::string_view body);

}  // namespace candor::report
