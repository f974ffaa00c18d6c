#pragma once

#include "recipes/caffe/net/net.h"
#include "weights/onnx/graph.h"

namespace candor::caffe {

// An input of the graph.
struct Inlet {
  size_t value = 0;
  size_t open_until = SIZE_MAX;  // its preprocessing fixes the axes from this one on
  bool has_fixed_channels = false;
};

// Returns the shapes of the `inlets` and of the `wanted` values, by value index. An input axis is open (dynamic) if the
// net accepts another length there with the same weights.
std::map<size_t, std::vector<onnx::Axis>> open_shapes(const Net& net, const std::vector<Inlet>& inlets,
                                                      const std::vector<size_t>& wanted);

}  // namespace candor::caffe
