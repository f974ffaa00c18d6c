#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/net/runner.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// The parameter that holds the applied net's mean_file, so that a run can predict without it.
constexpr const char* kMeanName = "mean_file";

// What a spec says.
struct Blueprint {
  explicit Blueprint(const Json& spec);

  std::vector<Net> nets;            // the first is trained
  std::vector<std::string> inputs;  // of the first, in the order of a batch's tensors
  ParameterTable parameters;
  size_t applied = 0;  // always in the TEST phase
  Shape raw_shape;     // of its first input, before the transform
  Shape mean_shape;
};

// Of a project that is complete.
Json spec_of(const Project& project);
// The mean, if the spec has one.
nn::NamedTensors constants_of(const Project& project);

std::unique_ptr<Model> build_model(const Json& spec);

// The name of an output in metrics.jsonl, or "" if it is the whole loss.
std::string output_key(const Net& net, size_t value);

}  // namespace candor::caffe
