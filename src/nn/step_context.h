#pragma once

#include <functional>
#include <string>

#include "ops/ops.h"

namespace candor::nn {

// Collectives over the ranks that share a batch. All ranks must call its functions in the same order.
class Peers {
 public:
  virtual ~Peers() = default;
  // A differentiable all-reduce that sums over the ranks.
  [[nodiscard]] virtual Tensor sum(const Tensor& own) const = 0;
  // The elementwise maximum over the ranks.
  [[nodiscard]] virtual Shape largest(const Shape& own) const = 0;
};

// What a model needs to know about one pass.
struct StepContext {
  ops::Kernels& kernels;
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;  // of the activations; parameters and losses stay fp32
  bool training = false;
  Rng rng{0};
  // A forward hook that gets each layer's output, whose first axis is the batch. It is usually empty.
  std::function<void(const std::string& layer, const Tensor& output)> observer;
  const Peers* peers = nullptr;      // null if this process holds the whole batch
  int64_t first_row = 0;             // the offset of this rank's shard in the global batch
  bool shares_norms = false;         // synchronised batch norm
  const Tensors* on_host = nullptr;  // the batch on the CPU, to read without synchronising; may be null
  bool allows_int16 = false;

  // Returns a generator for one draw per element of `rows`. A row gets the same numbers whichever rank holds it.
  [[nodiscard]] Rng rng_for(std::string_view layer, const Tensor& rows) const {
    return rng.fork(layer).after(first_row == 0 || rows.dim() == 0 ? 0 : first_row * (rows.numel() / rows.size(0)));
  }

  [[nodiscard]] ops::Site at(std::string layer) const { return {kernels, std::move(layer), allows_int16}; }

  Tensor tap(const std::string& layer, Tensor output) const {
    if (observer) observer(layer, output);
    return output;
  }
};

}  // namespace candor::nn
