#pragma once

#include "config/config.h"
#include "diag/finding.h"

namespace candor::detect {

const OptionTable& options();

// Gives `option` the value that `source` implies. Throws Fault: flag-conflict, if a file has set another.
// What is typed on the command line, or in --config, stays.
void imply(Config& config, std::string_view option, std::string_view value, const Origin& source);

// A number of layers, if --backbone is typed.
std::optional<int64_t> typed_depth(const Config& config);

}  // namespace candor::detect
