#pragma once

#include <span>

#include "config/config.h"
#include "recipes/detect/samples/sample.h"

// From the name of a set to its files.
namespace candor::detect {

// The flag that names the data. Throws Fault: usage.
Origin data_origin(const Config& config);

// Chooses --train-set and --val-set among the usual names, unless the first is given.
void choose_sets(Config& config, Findings& findings);

// The sets that an option joins with "+", or all the data if it has no value. Throws Fault.
Listing list_sets(const Config& config, std::string_view option, const Faults& faults);

// Image files, folders of them and VOC folders.
Samples list_images(std::span<const std::string> inputs, const Faults& faults);

}  // namespace candor::detect
