#include "ops/random.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

#include <span>

namespace candor::ops {
namespace {

Tensor blank(const Shape& shape) { return at::empty(shape, at::kFloat, layout_for_rank(shape.size())); }

}  // namespace

Tensor random_uniform(const Shape& shape, double low, double high, Rng rng) {
  Tensor values = blank(shape);
  for (float& value : std::span(values.data_ptr<float>(), values.numel())) {
    value = static_cast<float>(rng.uniform(low, high));
  }
  return values;
}

Tensor random_normal(const Shape& shape, double deviation, Rng rng) {
  Tensor values = blank(shape);
  // normal_ is vectorised only on what looks contiguous.
  values.as_strided({values.numel()}, {1}).normal_(0, deviation, at::detail::createCPUGenerator(rng.bits()));
  return values;
}

}  // namespace candor::ops
