#pragma once

#include <array>
#include <string>

#include "nn/layers.h"

// Convolutional bodies for images (two axes) and clips (three), with torchvision's and 3D-ResNets' parameter names.
namespace candor::nn {

struct Backbone {
  Layer layers;
  int64_t channels = 0;      // of the last map
  std::vector<Layer> parts;  // of a ResNet: the stem, and each stage
};

// A 7x7 convolution of stride 2, batch norm, ReLU and max pooling.
struct StemSpec {
  size_t axes = 3;
  int64_t inputs = 3;
  int64_t outputs = 64;
  int64_t time_size = 7;
  int64_t time_stride = 1;
  bool max_pool = true;
  bool rounds_up = false;    // Caffe's pooling: no padding before, and as much after as the last window needs
  bool folds_norms = false;  // here and in the blocks, the batch norms stay frozen and join their convolutions
};

struct ResNetSpec {
  StemSpec stem;
  std::array<int64_t, 4> blocks{};
  std::array<int64_t, 4> widths{};  // inside the blocks of each stage
  int64_t expansion = 1;            // a block's outputs over its width
  bool bottleneck = false;
  int64_t groups = 1;            // of a bottleneck's middle convolution, which is widths * groups / 32 wide if above 1
  bool pre_activation = false;   // batch norm and ReLU come before each convolution
  bool factorised = false;       // (2+1)D: each convolution is one in space, then one in time
  bool padded_shortcut = false;  // type A: zeros for the new channels, in place of a projection
  bool strides_first = false;    // Caffe's bottlenecks stride in their first convolution, torchvision's in their second
  bool dilates_last_stage = false;  // in place of its stride
};

struct DenseNetSpec {
  StemSpec stem;
  std::array<int64_t, 4> blocks{};
};

Backbone resnet(Parameters& parameters, const ResNetSpec& spec);
Backbone densenet(Parameters& parameters, const DenseNetSpec& spec);

// For the two above.
Layer stem(Parameters& parameters, const StemSpec& spec, const std::string& convolution_name, const std::string& norm,
           bool factorised);

// A convolution and its batch norm as NAME_s, NORM_s, ReLU, NAME_t, NORM_t, with as many weights as the whole one.
Layer factorised_convolution(Parameters& parameters, const std::string& name, const std::string& norm,
                             const ConvolutionSpec& whole);

}  // namespace candor::nn
