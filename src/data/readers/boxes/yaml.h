#pragma once

#include <yaml-cpp/yaml.h>

#include "diag/finding.h"
#include "formats/files.h"

namespace candor::detect {

// Reads a YAML file that holds a map, or nothing. `fix` says how such a file is written.
// Throws Fault: file-missing, file-unreadable, file-malformed or limit-exceeded.
YAML::Node read_yaml_map(const Path& file, std::string fix);

// Returns a node's texts: its own, those of a list, or those of a map whose keys are 0, 1, 2 and so on, in that order.
// A missing node has none. Throws Fault: file-malformed or limit-exceeded.
std::vector<Sourced<std::string>> yaml_texts(const Path& file, const YAML::Node& node);

Fault too_many_aliases(const Path& file);
Origin yaml_origin(const Path& file, const YAML::Node& node);

}  // namespace candor::detect
