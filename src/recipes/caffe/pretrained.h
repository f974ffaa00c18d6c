#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"
#include "weights/caffe_files.h"

namespace candor::caffe {

struct WeightSource {
  weights::CaffeModel model;
  Origin origin;
};

// Reads the files that an option lists, which may be Caffe's, or candor's runs and exports. Throws Fault.
std::vector<WeightSource> read_weight_sources(const Config& config, const FileOption& option);

// Gives each layer the blobs that are stored under its name, and a later source wins. It reports blobs that do not fit,
// stored layers that match nothing, and layers that get no weights. Those last are an error if `needs_all` is set.
nn::NamedTensors fit_weights(const std::vector<WeightSource>& sources, const Project& project, bool needs_all,
                             Findings& findings);

// Warns of the layers that start with all their weights at zero.
void check_starting_weights(const Project& project, const nn::NamedTensors& given, Findings& findings);

std::optional<Trained> import_weights(const Request& request);

}  // namespace candor::caffe
