#pragma once

#include <functional>
#include <string>

#include "ops/ops.h"

namespace candor::nn {

// The other processes, when each holds a part of a batch. All must call its functions in the same order.
class Peers {
 public:
  virtual ~Peers() = default;
  // The sum over all of them, through which gradients flow back.
  [[nodiscard]] virtual Tensor sum(const Tensor& own) const = 0;
  // The largest of each number over all of them.
  [[nodiscard]] virtual Shape largest(const Shape& own) const = 0;
};

// What a model needs to know about one pass.
struct StepContext {
  ops::Kernels& kernels;
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;  // of the maps; parameters and losses stay fp32
  bool training = false;
  Rng rng{0};
  // Sees each layer's output, whose first axis is the batch. Usually empty.
  std::function<void(const std::string& layer, const Tensor& output)> observer;
  const Peers* peers = nullptr;      // null if this process holds the whole batch
  int64_t first_row = 0;             // the place of this process's part in the whole batch
  bool shares_norms = false;         // batch norm takes its statistics from the whole batch
  const Tensors* on_host = nullptr;  // the batch again, to be read without waiting for the device; may be null

  // For one draw an element of `rows`, so that each row gets the same whichever process holds it.
  [[nodiscard]] Rng rng_for(std::string_view layer, const Tensor& rows) const {
    return rng.fork(layer).after(first_row == 0 || rows.dim() == 0 ? 0 : first_row * (rows.numel() / rows.size(0)));
  }

  [[nodiscard]] ops::Site at(std::string layer) const { return {kernels, std::move(layer)}; }

  Tensor tap(const std::string& layer, Tensor output) const {
    if (observer) observer(layer, output);
    return output;
  }
};

}  // namespace candor::nn
