#pragma once

#include "config/config.h"
#include "diag/finding.h"

// Translates py-R-FCN's flags and files into candor's options. Any function may throw Fault.
namespace candor::detect {

void translate(Config& config, Findings& findings);

// Gives `option` the value that `source` implies, unless it is set on the command line or in --config.
// Throws Fault: flag-conflict, if another of py-R-FCN's files implies a different value.
void imply(Config& config, const OptionInfo& option, std::string_view value, const Origin& source);

// Returns whether the command has a flag that only py-R-FCN has. Its defaults then apply.
bool is_old_command(const Config& config);

// Gives --imdb's value to `option`. An old command that names no set gets `usual`, and its data is under "data".
void take_old_set(Config& config, const TextOption& option, const char* usual);
// Reads --cfg and --set.
void take_old_keys(Config& config, Findings& findings);

}  // namespace candor::detect
