#pragma once

#include "nn/layers.h"

// The layers that ResNet and DenseNet share.
namespace candor::models {

// A 7x7 convolution of stride 2, batch norm, ReLU and max pooling.
struct StemSpec {
  size_t axes = 3;  // 2 for images, and 3 for clips
  int64_t inputs = 3;
  int64_t outputs = 64;
  int64_t time_size = 7;
  int64_t time_stride = 1;
  bool max_pool = true;
  bool rounds_up = false;    // Caffe's pooling, which pads only the end of each axis
  bool folds_norms = false;  // here and in a ResNet's blocks, batch norms stay frozen and fold into their convolutions

  [[nodiscard]] int64_t stride() const { return max_pool ? 4 : 2; }
};

nn::Layer stem(nn::Parameters& parameters, const StemSpec& spec, const std::string& name, const std::string& norm,
               bool factorised = false);

// The (2+1)D form of a 3-D convolution and its batch norm: NAME_s and NORM_s in space, ReLU, and NAME_t and NORM_t in
// time. It has about as many weights as `whole`.
nn::Layer factorised_convolution(nn::Parameters& parameters, const std::string& name, const std::string& norm,
                                 const nn::ConvolutionSpec& whole);

}  // namespace candor::models
