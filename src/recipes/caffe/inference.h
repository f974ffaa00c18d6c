#pragma once

#include "recipes/caffe/model.h"

// The blobs that `predict` and an ONNX export give, and the inputs that those need.
namespace candor::caffe {

// Returns null if the net has no HDF5Output layer.
const Node* hdf5_output_of(const Net& net);

// Returns the values that --blobs names, or else the net's outputs. A loss or an Accuracy is replaced by the prediction
// that it scores. Throws Fault.
std::vector<size_t> wanted_values(const Net& net, const Config& config);

// Returns the data layers' tops that those values depend on.
std::vector<std::string> needed_tops(const Net& net, const std::vector<size_t>& wanted);

// Returns the data layer's transform for an input of this shape, with no randomness. The flags overrule its mean and
// its scale. Throws Fault.
Transform transform_for(const Node& layer, const Shape& input, const Blueprint& blueprint,
                        const nn::NamedTensors& weights, const Config& config);

// Opens the feeds that bring `predict`'s inputs to the `tops` of the applied net, in order. An input is an HDF5 file,
// an image, a video, a folder of frames, or a prototxt that stands for its test data. With no inputs, it opens the test
// data that the flags name. Throws Fault.
std::vector<Setup> setups_for(std::span<const std::string> inputs, const std::vector<std::string>& tops,
                              const Blueprint& blueprint, const Model& model, const Request& request);

}  // namespace candor::caffe
