#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/rng.h"
#include "ops/tensor.h"

namespace candor::ops {

// The ways to compute one kernel, fastest first.
enum class Route : std::uint8_t {
  Own,      // candor's own algorithm, at the shapes where it is the faster
  Library,  // libtorch's kernel
  Widened,  // the faster of those two in fp32, between casts
  Plain,    // elementary operations in fp32
};

struct Operand {
  Shape shape;
  at::ScalarType type = at::kFloat;
  bool needs_gradient = false;
};

struct Kernel;

// One use of a kernel: all that may decide which code libtorch runs.
struct Call {
  const Kernel* kernel = nullptr;
  std::vector<Operand> operands;
  Shape settings;  // the kernel's own: strides, padding, modes
  at::Device device = at::kCPU;

  [[nodiscard]] at::ScalarType type() const { return operands.front().type; }
  [[nodiscard]] std::string key() const;
  // "bf16 convolution of 8x256x2x7x7 and 256x256x3x3x3".
  [[nodiscard]] std::string description() const;
};

// How far one result lies from the reference, as a share of its norm. Infinite if the result is not finite.
struct Discrepancy {
  std::string result;  // "output", "weight gradient"
  double error = 0;
};

// What a route made of random operands.
struct Trial {
  Tensors operands;  // as they were before the run
  Tensors operands_after;
  Tensor output;
  Tensor output_gradient;
  Tensors gradients;  // undefined where none is needed
};

struct Kernel {
  using Compute = Tensor (*)(const Shape& settings, const Tensors& operands);

  std::string_view name;
  std::vector<std::string_view> operand_names;
  // Both are differentiable. In double precision, `plain` is the reference.
  Compute library = nullptr;
  Compute plain = nullptr;
  Compute own = nullptr;
  bool (*prefers_own)(const Call& call, bool has_native_bf16) = nullptr;
  // Makes random operands valid: variances positive, labels in range.
  void (*constrain)(Tensors& operands, Rng rng) = nullptr;
  // Replaces the comparison with `plain` on the whole operands, where that would take too long.
  std::vector<Discrepancy> (*compare)(const Call& call, const Trial& trial) = nullptr;
  bool channels_are_independent = false;
  bool overwrites_input = false;
  bool slow_in_emulated_bf16 = false;
  // Results whose root mean square is below this may be what is left of a cancellation, and are judged by it.
  double cancellation_scale = 0;
};

Tensor run_by(Route route, const Call& call, const Tensors& operands);

}  // namespace candor::ops
