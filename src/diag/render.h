#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "diag/finding.h"

namespace candor {

struct RenderStyle {
  bool colour = false;
  // The text of a line, in UTF-8; empty if it cannot be had.
  std::function<std::string(const std::string& file, int line)> line_of;
};

// As a terminal shows it, ending in a line break.
std::string render(const Finding& finding, const RenderStyle& style);

// `text` with its control characters spelt out, so that a user's name can't steer a terminal.
std::string printable(std::string_view text);

}  // namespace candor
