#pragma once

#include "nn/layers.h"

namespace candor::models {

struct UNetSpec {
  int64_t inputs = 1;
  int64_t outputs = 2;
  int64_t width = 32;  // of the first level; it doubles at each of the four levels below
};

// Maps [N, inputs, H, W] to fp32 logits [N, outputs, H, W]. Inside, H and W are padded with zeros to multiples of 16.
nn::Layer unet(nn::Parameters& parameters, const UNetSpec& spec);

}  // namespace candor::models
