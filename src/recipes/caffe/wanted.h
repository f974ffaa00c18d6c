#pragma once

#include "config/config.h"
#include "recipes/caffe/net/net.h"

// What a net is to give when it is applied, and what it needs for that.
namespace candor::caffe {

// Null if it has no such layer.
const Node* hdf5_output_of(const Net& net);

// Those of --blobs, or the net's outputs; for one that compares with an answer, what it compares. Throws Fault.
std::vector<size_t> wanted_values(const Net& net, const Config& config);

// The data layers' tops that they depend on.
std::vector<std::string> needed_tops(const Net& net, const std::vector<size_t>& wanted);

}  // namespace candor::caffe
