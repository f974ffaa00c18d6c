#pragma once

#include <functional>

#include "cli/console.h"

namespace candor::cli {

// Calls `answer` with each line of text, before it reads the next. An argument is "-" for standard input, a file of
// lines, or else a line itself. At a terminal it shows `prompt`, and Ctrl-C ends it as the end of input does.
// Throws Fault.
void converse(std::span<const std::string> arguments, const std::string& prompt, Console& console,
              const std::function<void(const std::string& line)>& answer);

}  // namespace candor::cli
