#pragma once

#include <array>

#include "models/backbone.h"
#include "models/stem.h"

namespace candor::models {

struct ResNetSpec {
  StemSpec stem;
  std::array<int64_t, 4> blocks{};  // in each stage; a stage with none is the identity
  std::array<int64_t, 4> widths{};  // inside the blocks of each stage
  int64_t expansion = 1;            // a block's outputs divided by its width
  bool bottleneck = false;
  int64_t groups = 1;            // of a bottleneck's middle convolution, which is widths * groups / 32 wide if above 1
  bool pre_activation = false;   // batch norm and ReLU come before each convolution
  bool factorised = false;       // (2+1)D: each convolution is one in space, then one in time
  bool padded_shortcut = false;  // type A: zeros for the new channels, in place of a projection
  bool strides_first = false;    // Caffe's bottlenecks stride in their first convolution, torchvision's in their second
  bool dilates_last_stage = false;  // in place of its stride
};

// ResNet, ResNeXt or Wide ResNet, with the parameter names of torchvision and of 3D-ResNets-PyTorch.
Backbone resnet(nn::Parameters& parameters, const ResNetSpec& spec);

}  // namespace candor::models
