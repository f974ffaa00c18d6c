#pragma once

#include <map>

#include "config/config.h"
#include "recipes/caffe/definition/fields.h"

namespace candor::caffe {

const OptionTable& options();
void translate(Config& config, Findings& findings);

// The items of a flag that takes a list with commas.
std::vector<std::string> listed_in(const Config& config, std::string_view option);
// --input-shape. Throws Fault: usage.
std::map<std::string, Shape> given_shapes(const Config& config);
// Whether the net comes from --model, not from a solver. A typed flag wins over a run's own.
bool names_model(const Config& config);

}  // namespace candor::caffe
