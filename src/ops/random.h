#pragma once

#include "ops/rng.h"
#include "ops/tensor.h"

// Float32 tensors on the CPU, channels last, whose values depend on `rng` alone.
namespace candor::ops {

Tensor random_uniform(const Shape& shape, double low, double high, Rng rng);
Tensor random_normal(const Shape& shape, double deviation, Rng rng);

}  // namespace candor::ops
