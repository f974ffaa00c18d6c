#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>

#include <cmath>

#include "ops/random.h"
#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {
namespace {

double fan_of(const Shape& shape, const std::string& norm) {
  const auto per = [&](size_t axis) {
    return static_cast<double>(count_of(shape)) / static_cast<double>(axis < shape.size() ? shape[axis] : 1);
  };
  return norm == "FAN_IN" ? per(0) : norm == "FAN_OUT" ? per(1) : (per(0) + per(1)) / 2;
}

// The bilinear upsampling kernel: a triangle function along each spatial axis.
Tensor bilinear_kernel(const Shape& shape, Rng /*rng*/) {
  Tensor values = at::full(shape, 1, at::kFloat);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    const auto size = static_cast<double>(shape[axis]);
    const Tensor tent = 1 - ((at::arange(shape[axis], at::kFloat) - ((size - 1) / 2)).abs() / std::ceil(size / 2));
    values.movedim(static_cast<int64_t>(axis), -1).mul_(tent);
  }
  return values;
}

Tensor positive_unit_ball(const Shape& shape, Rng rng) {
  const Tensor rows = ops::random_uniform(shape, 0, 1, rng).reshape({shape.empty() ? 1 : shape[0], -1});
  return (rows / rows.sum(1, true)).view(shape);
}

}  // namespace

Filler constant_filler(double value) {
  return {[=](const Shape& shape, Rng) { return at::full(shape, value, at::kFloat); }, value == 0};
}

Filler filler_from(const Fields& fields) {
  const std::string type = fields.one_of(
      "type", {"constant", "uniform", "gaussian", "xavier", "msra", "positive_unitball", "bilinear"}, "constant");
  Filler filler{type == "bilinear" ? bilinear_kernel : positive_unit_ball};
  if (type == "constant") {
    filler = constant_filler(fields.number("value", 0));
  } else if (type == "uniform") {
    filler.fill = [low = fields.number("min", 0), high = fields.number("max", 1)](const Shape& shape, Rng rng) {
      return ops::random_uniform(shape, low, high, rng);
    };
  } else if (type == "gaussian") {
    const double deviation = fields.number("std", 1);
    if (deviation <= 0) fields.refuse("std", "std is not positive", "make it so, or use a constant filler");
    filler.fill = [=, mean = fields.number("mean", 0), sparse = fields.integer("sparse", -1)](const Shape& shape,
                                                                                              Rng rng) {
      Tensor values = ops::random_normal(shape, deviation, rng) + mean;
      if (sparse < 0 || shape.empty()) return values;
      return values * ops::random_uniform(shape, 0, static_cast<double>(shape[0]), rng.fork("sparse")).lt(sparse);
    };
  } else if (type == "xavier" || type == "msra") {
    filler.fill = [=, norm = fields.text("variance_norm", "FAN_IN")](const Shape& shape, Rng rng) {
      const double fan = fan_of(shape, norm);
      return type == "msra" ? ops::random_normal(shape, std::sqrt(2 / fan), rng)
                            : ops::random_uniform(shape, -std::sqrt(3 / fan), std::sqrt(3 / fan), rng);
    };
  }
  filler.origin = fields.origin();
  return filler;
}

Filler filler_or(const Fields& param, double fallback) {
  return param.has("filler") ? filler_from(param.message("filler")) : constant_filler(fallback);
}

}  // namespace candor::caffe
