#pragma once

#include "ops/boxes.h"

// The kernels of ops/boxes.h from elementary operations, in their operands' precision. They share no code with the
// others.
namespace candor::ops::boxes {

Tensor reference_pooling(const Tensor& maps, const Tensor& regions, const RegionPooling& pooling);
Tensor reference_survivors(const Tensor& boxes, double threshold, int64_t most);
Tensor reference_overlaps(const Tensor& a, const Tensor& b);

}  // namespace candor::ops::boxes
