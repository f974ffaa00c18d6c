#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/rng.h"
#include "ops/tensor.h"

namespace candor::ops {

// A route is one implementation of a kernel. They are listed fastest first.
enum class Route : std::uint8_t {
  Own,      // candor's own algorithm, at the shapes where it is faster
  Library,  // libtorch's kernel
  Widened,  // the faster of those two, with the operands cast to fp32
  Plain,    // elementary operations in fp32
};

struct Operand {
  Shape shape;
  at::ScalarType type = at::kFloat;
  bool needs_gradient = false;
};

struct Kernel;

// The signature of one kernel call: everything that may decide which code libtorch runs.
struct Call {
  const Kernel* kernel = nullptr;
  std::vector<Operand> operands;
  Shape settings;  // specific to the kernel: strides, padding, modes
  at::Device device = at::kCPU;
  bool avoids_own = false;  // libtorch's kernel is tried first, since it was measured to be faster

  [[nodiscard]] at::ScalarType type() const { return operands.front().type; }
  [[nodiscard]] std::string key() const;
  // Returns a text such as "bf16 convolution of 8x256x2x7x7 and 256x256x3x3x3".
  [[nodiscard]] std::string description() const;
};

// The relative error of one result against the reference. It is infinite if the result is not finite.
struct Discrepancy {
  std::string result;  // such as "output" or "weight gradient"
  double error = 0;
};

// The results of running one route, forward and backward, on random operands.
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
  // Both must be differentiable. `plain`, run in double precision, is the reference.
  Compute library = nullptr;
  Compute plain = nullptr;
  Compute own = nullptr;
  bool (*prefers_own)(const Call& call, bool has_native_bf16) = nullptr;
  // Makes random operands valid: variances positive, labels in range.
  void (*constrain)(Tensors& operands, Rng rng) = nullptr;
  // If set, this replaces the full comparison with `plain`, for kernels where that would take too long.
  std::vector<Discrepancy> (*compare)(const Call& call, const Trial& trial) = nullptr;
  bool channels_are_independent = false;
  bool samples_are_independent = false;  // only for a kernel with one operand
  bool overwrites_input = false;
  bool slow_in_emulated_bf16 = false;
  bool rounds_products = false;  // to 16 bits, so that it gets bf16's tolerance
  bool is_raced = false;         // whether `own` may lose to `library` on some machine, so that both are worth timing
  // A floor for the root mean square that errors are relative to, since a smaller result may come from cancellation.
  double cancellation_scale = 0;
};

// Whether the input is a feature map that candor's own loops take: on the CPU, not empty, and with its channels last.
bool has_own_loops(const Call& call, bool has_native_bf16 = false);

Tensor run_by(Route route, const Call& call, const Tensors& operands);

}  // namespace candor::ops
