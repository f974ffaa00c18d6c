#pragma once

#include <string>

#include "config/config.h"
#include "diag/finding.h"

// A TOML file of options: flags' names as keys, and a table [chosen] for the values that candor chose.
namespace candor {

// Relative paths in the file start from the file's folder. Reports every bad key and carries on.
// Throws Fault if the file cannot be read or parsed, or is of a later format.
Config read_config_file(const Path& path, const OptionTable& table, Findings& findings);

// With absolute paths, so that the run can be used from any folder.
std::string config_file_text(const Config& config, std::string_view recipe);

// The recipe's name, if config_file_text() wrote this file; else empty.
std::string stored_recipe(const Path& path);

}  // namespace candor
