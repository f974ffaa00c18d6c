#pragma once

#include "ops/kernel.h"

// What the kernels on sequences share: one formula gives both their plain route and a cheap comparison.
//
// Their operands are told apart by name. A "weight" or a "bias" serves all the sequences, and every other operand has
// the batch as its first axis.
namespace candor::ops {

// An operand of a formula, which may use a weight only through the two functions.
struct Term {
  Tensor value;
  // In a comparison the weight is value + probe * signs', with a probe of zeros. The probe's gradient is then the
  // weight's, summed along each row with those signs (Freivalds' check).
  Tensor probe;
  Tensor signs;

  // `input` [..., inputs] to [..., outputs].
  [[nodiscard]] Tensor times(const Tensor& input) const;
  [[nodiscard]] Tensor rows(const Tensor& indices) const;
};

using Terms = std::vector<Term>;
using Formula = Tensor (*)(const Terms& terms);

Tensor evaluate_formula(Formula formula, const Tensors& operands);
// Takes a few sequences at a time, and never forms a weight's gradient in double precision.
std::vector<Discrepancy> compare_with_formula(Formula formula, const Call& call, const Trial& trial);

// Fills in the kernel's `plain` and `compare`.
template <Formula kFormula>
Kernel with_formula(Kernel kernel) {
  kernel.plain = [](const Shape&, const Tensors& operands) { return evaluate_formula(kFormula, operands); };
  kernel.compare = [](const Call& call, const Trial& trial) { return compare_with_formula(kFormula, call, trial); };
  return kernel;
}

// Bool [N, steps]: true before each sequence's end.
Tensor within(const Tensor& lengths, int64_t steps);

// For Kernel::constrain. Whole numbers from `least` to `most`, and the first is `most`.
void draw_integers(Tensor& operand, int64_t least, int64_t most, Rng rng);
// So that its sums have a variance of 1, and saturate nothing.
void scale_by_inputs(Tensor& weight);

}  // namespace candor::ops
