#pragma once

#include "recipes/caffe/model.h"

namespace candor::caffe {

// What the data layer would do to make `input`, but never at random, and as the flags overrule it. Throws Fault.
Transform transform_for(const Node& layer, const Shape& input, const Blueprint& blueprint,
                        const nn::NamedTensors& weights, const Config& config);

// The feeds that bring `predict`'s inputs to the `tops` of the applied net, in the inputs' order: HDF5 files,
// pictures, videos and folders of frames, or a prototxt for its test data. With no inputs, the flags' own test data.
// Throws Fault.
std::vector<Setup> setups_for(std::span<const std::string> inputs, const std::vector<std::string>& tops,
                              const Blueprint& blueprint, const Model& model, const Request& request);

}  // namespace candor::caffe
