#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// The mean of each output over the test's batches, which are always the same ones. `suffix` ends each metric's name.
std::shared_ptr<const ValidationSet> test_set(const Setup& test, const ParameterTable& parameters,
                                              const std::string& suffix);

// Of a set that test_set() made.
const Setup& setup_of(const ValidationSet& set);

// "" for the applied net; the others have their number among the tests, as in Caffe's log.
std::string metric_suffix(const Project& project, size_t setup);

// The metrics' names for an output's values. One with many values has only their mean.
std::vector<std::string> metric_names(const Net& net, size_t output, const std::string& suffix);

}  // namespace candor::caffe
