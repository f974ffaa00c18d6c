#pragma once

#include "nn/layers.h"

namespace candor::nn {

struct UNetSpec {
  int64_t inputs = 1;
  int64_t outputs = 2;
  int64_t width = 32;  // of the first level; each of the four below has twice the one above
};

// From [N, inputs, H, W] to fp32 [N, outputs, H, W]. Sides that are no multiples of 16 are padded with zeros.
Layer unet(Parameters& parameters, const UNetSpec& spec);

}  // namespace candor::nn
