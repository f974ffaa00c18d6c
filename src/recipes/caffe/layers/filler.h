#pragma once

#include "ops/rng.h"
#include "ops/tensor.h"
#include "recipes/caffe/definition/fields.h"

namespace candor::caffe {

// How a blob gets its first values.
struct Filler {
  std::function<Tensor(const Shape& shape, Rng rng)> fill;
  bool is_zero = false;
  Origin origin;
};

// Throws Fault: field-invalid.
Filler filler_from(const Fields& fields);
Filler constant_filler(double value);

}  // namespace candor::caffe
