#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/net/runner.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// The parameter that holds the applied net's mean_file, so that a run can predict without it.
constexpr const char* kMeanName = "mean_file";

// The nets that a stored spec describes, built again with no data.
struct Blueprint {
  explicit Blueprint(const Json& spec);

  std::vector<Net> nets;            // the first is trained
  std::vector<std::string> inputs;  // of the first net, in the order of a batch's tensors
  ParameterTable parameters;
  size_t applied = 0;  // the net for predict and export, which is always in the TEST phase
  Shape raw_shape;     // of its first input, before the transform
  Shape mean_shape;
};

// The project must be complete.
Json spec_of(const Project& project);
// Returns the mean image as a named tensor, if the applied net has one.
nn::NamedTensors constants_of(const Project& project);

std::unique_ptr<Model> build_model(const Json& spec);

// Adds the applied net to an ONNX graph. Throws Fault.
void export_net(const Blueprint& blueprint, const nn::NamedTensors& weights, const Request& request,
                onnx::Graph& graph);

// Returns the name of an output in metrics.jsonl, or "" if it is the whole loss.
std::string output_key(const Net& net, size_t value);

}  // namespace candor::caffe
