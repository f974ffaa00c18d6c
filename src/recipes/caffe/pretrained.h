#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/project.h"
#include "weights/caffe_files.h"

namespace candor::caffe {

struct WeightSource {
  weights::CaffeModel model;
  Origin origin;
};

// The files that an option lists: Caffe's, or candor's runs and exports. Throws Fault.
std::vector<WeightSource> read_weight_sources(const Config& config, std::string_view option);

// Gives layers the blobs of the same name; a later source wins. Reports blobs that do not fit, layers of the sources
// that match nothing and, as an error if `needs_all`, layers that get none.
nn::NamedTensors fit_weights(const std::vector<WeightSource>& sources, const Project& project, bool needs_all,
                             Findings& findings);

// Warns of the layers that start with no weights but zeros.
void check_starting_weights(const Project& project, const nn::NamedTensors& given, Findings& findings);

std::optional<Trained> import_weights(const Request& request, std::string_view option);

}  // namespace candor::caffe
