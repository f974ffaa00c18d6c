#pragma once

#include "recipes/caffe/net/net.h"

namespace candor::caffe {

// A node's part in a chain of layers that run as one kernel: a convolution and ReLU, or BatchNorm followed by any of
// Scale, a sum and ReLU. The first node does the work of all, and the others pass its result on.
struct Fusion {
  std::optional<size_t> scale;     // the Scale node
  std::optional<size_t> residual;  // the value that is added
  bool rectifies = false;
  std::optional<size_t> passed;  // for the later nodes, the value that they pass on
};

// Returns each node's part. No chain hides a `wanted` value, or one that another layer reads.
std::vector<Fusion> fusions_of(const Net& net, const std::vector<size_t>& wanted);

}  // namespace candor::caffe
