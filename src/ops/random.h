#pragma once

#include "ops/rng.h"
#include "ops/tensor.h"

// These return channels-last fp32 tensors on the CPU, whose values depend only on `rng`.
namespace candor::ops {

Tensor random_uniform(const Shape& shape, double low, double high, Rng rng);
Tensor random_normal(const Shape& shape, double deviation, Rng rng);

// Returns the same values as random_uniform(shape, 0, 1, rng), but generates them on `device`.
Tensor random_uniform(const Shape& shape, Rng rng, at::Device device);

}  // namespace candor::ops
