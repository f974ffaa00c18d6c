#pragma once

#include <string>

#include "config/config.h"
#include "diag/finding.h"

// Reads and writes TOML config files. The keys are the flags' names, and [chosen] holds the values that candor chose.
namespace candor {

// Relative paths in the file are relative to its folder. Reports every bad key and carries on. Throws Fault if the file
// cannot be read or parsed, or has a newer format.
Config read_config_file(const Path& path, const OptionTable& table, Findings& findings);

// Returns the config as TOML. Paths are made absolute, so that the run can be used from any folder.
std::string config_file_text(const Config& config, std::string_view recipe);

// Returns the recipe's name if config_file_text() wrote this file, and otherwise an empty string.
std::string stored_recipe(const Path& path);

}  // namespace candor
