#pragma once

#include "ops/rng.h"
#include "ops/tensor.h"

// Float32 tensors on the CPU, channels last, whose values depend on `rng` alone.
namespace candor::ops {

Tensor random_uniform(const Shape& shape, double low, double high, Rng rng);
Tensor random_normal(const Shape& shape, double deviation, Rng rng);

// The values of random_uniform(shape, 0, 1, rng), drawn on `device`.
Tensor random_shares(const Shape& shape, Rng rng, at::Device device);

}  // namespace candor::ops
