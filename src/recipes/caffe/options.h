#pragma once

#include <map>

#include "config/config.h"
#include "recipes/caffe/definition/fields.h"

namespace candor::caffe {

OptionTable options();
void translate(Config& config, Findings& findings);

// Returns the items of a flag that takes a comma-separated list.
std::vector<std::string> listed_in(const Config& config, const TextOption& option);
// Parses --input-shape. Throws Fault: usage.
std::map<std::string, Shape> given_shapes(const Config& config);
// Whether the net comes from --model, and not from a solver. An explicit flag wins over a run's stored one.
bool names_model(const Config& config);

}  // namespace candor::caffe
