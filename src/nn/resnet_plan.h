#pragma once

#include "nn/backbone.h"

// What a ResNet is made of, for all that build one.
namespace candor::nn {

struct ResidualBlock {
  std::string name;
  std::vector<ConvolutionSpec> convolutions;
  ConvolutionSpec projection;  // what a shortcut must do

  [[nodiscard]] bool keeps_shape() const {
    return projection.stride[0] == 1 && projection.inputs == projection.outputs;
  }
};

// The blocks of each of the four stages.
std::vector<std::vector<ResidualBlock>> stages_of(const ResNetSpec& spec);

ConvolutionSpec first_convolution(const StemSpec& spec);

}  // namespace candor::nn
