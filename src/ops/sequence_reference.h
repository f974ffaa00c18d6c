#pragma once

#include "ops/kernel.h"

// References for the sequence kernels. One formula gives a kernel both its plain route and a cheap verification.
//
// Operands are told apart by name. A "weight" or a "bias" is shared by all sequences, and every other operand has the
// batch as its first axis.
namespace candor::ops {

// An operand of a formula. A formula may use a weight only through times() and rows().
struct Term {
  Tensor value;
  // During verification the weight is value + probe * signs', where the probe is zero. The probe's gradient is then the
  // weight's gradient, summed along each row with those signs (Freivalds' check).
  Tensor probe;
  Tensor signs;

  // Multiplies `input` [..., inputs] by this weight, giving [..., outputs].
  [[nodiscard]] Tensor times(const Tensor& input) const;
  [[nodiscard]] Tensor rows(const Tensor& indices) const;
};

using Terms = std::vector<Term>;
using Formula = Tensor (*)(const Terms& terms);

Tensor evaluate_formula(Formula formula, const Tensors& operands);
// To save memory, it compares a few sequences at a time, and never forms a weight gradient in double precision.
std::vector<Discrepancy> compare_with_formula(Formula formula, const Call& call, const Trial& trial);

// Fills in the kernel's `plain` and `compare`.
template <Formula kFormula>
Kernel with_formula(Kernel kernel) {
  kernel.plain = [](const Shape&, const Tensors& operands) { return evaluate_formula(kFormula, operands); };
  kernel.compare = [](const Call& call, const Trial& trial) { return compare_with_formula(kFormula, call, trial); };
  return kernel;
}

// Returns a bool mask [N, steps] that is true for tokens and false for padding.
Tensor within(const Tensor& lengths, int64_t steps);

// For Kernel::constrain: fills `operand` with random integers from `least` to `most`. The first is always `most`.
void draw_integers(Tensor& operand, int64_t least, int64_t most, Rng rng);
// Divides a weight by the square root of its fan-in, so that its outputs have unit variance and do not saturate.
void scale_by_inputs(Tensor& weight);

}  // namespace candor::ops
