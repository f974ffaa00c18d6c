#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// Makes the data set of a test net. Its metrics are the means of the outputs over the test's batches, which are always
// the same ones. `suffix` ends each metric's name.
std::shared_ptr<const ValidationSet> test_set(const Setup& test, const ParameterTable& parameters,
                                              const std::string& suffix);

// Makes such a set of about `count` samples of the training net. Returns null if its data is generated.
std::shared_ptr<const ValidationSet> training_subset(Setup training, int64_t count);

// Returns "" for the applied net. The others have their number among the tests, as in Caffe's log.
std::string metric_suffix(const Project& project, size_t setup);

// Returns a metric's name for each value of an output. An output with many values has one metric, their mean.
std::vector<std::string> metric_names(const Net& net, size_t output, const std::string& suffix);

}  // namespace candor::caffe
