#pragma once

#include <ATen/ops/tensor.h>

#include "ops/tensor.h"

namespace candor::nn {

// A few numbers that are copied to a device once, so that no step waits for the copy.
class DeviceConstant {
 public:
  explicit DeviceConstant(at::ArrayRef<double> values) : values_(at::tensor(values, at::kFloat)) {}

  [[nodiscard]] const Tensor& on(at::Device device) const {
    if (values_.device() != device) values_ = values_.to(device);
    return values_;
  }

 private:
  mutable Tensor values_;
};

}  // namespace candor::nn
