#pragma once

#include <functional>
#include <string>

#include "ops/ops.h"

namespace candor::nn {

// What a model needs to know about one pass.
struct StepContext {
  ops::Kernels& kernels;
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;  // of the maps; parameters and losses stay fp32
  bool training = false;
  Rng rng{0};
  // Sees each layer's output, whose first axis is the batch. Usually empty.
  std::function<void(const std::string& layer, const Tensor& output)> observer;

  [[nodiscard]] ops::Site at(std::string layer) const { return {kernels, std::move(layer)}; }

  Tensor tap(const std::string& layer, Tensor output) const {
    if (observer) observer(layer, output);
    return output;
  }
};

}  // namespace candor::nn
