#pragma once

#include <array>

#include "models/backbone.h"
#include "models/stem.h"

namespace candor::models {

struct DenseNetSpec {
  StemSpec stem;
  std::array<int64_t, 4> blocks{};  // the number of layers in each dense block
};

// DenseNet-BC with a growth rate of 32. Its parameter names are torchvision's in 2-D, and 3D-ResNets-PyTorch's in 3-D.
// A stage is a dense block and the transition before it.
Backbone densenet(nn::Parameters& parameters, const DenseNetSpec& spec);

}  // namespace candor::models
