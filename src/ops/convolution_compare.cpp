// Verifies a convolution with Freivalds' check, since a full reference in double precision would take minutes. A
// convolution is linear in each operand, so summing its results with random signs equals a far smaller convolution of
// operands summed with the same signs. Every element takes part, and the signs preserve an error's expected size.
#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "ops/convolution_passes.h"
#include "ops/random.h"
#include "ops/verify.h"

namespace candor::ops {
namespace {

// Returns random values of +1 or -1, as [groups, per_group].
Tensor random_signs(int64_t groups, int64_t per_group, Rng rng) {
  return random_uniform({groups, per_group}, -1, 1, rng).ge(0).to(at::kDouble) * 2 - 1;
}

// Reduces `axis` to one signed sum for each group, in double precision on the CPU. It works on one slice of the first
// axis at a time, to avoid a large copy.
Tensor fold(const Tensor& tensor, int64_t axis, const Tensor& signs) {
  Shape shape = tensor.sizes().vec();
  shape[axis] = signs.size(0);
  Tensor folded = at::zeros(shape, at::kDouble);
  const Tensor whole = tensor.detach().cpu();
  const auto sign = signs.accessor<double, 2>();
  for (int64_t i = 0; i < tensor.size(0); ++i) {
    const Tensor slice = whole[i].to(at::kDouble);
    if (axis == 0) {
      folded[i / signs.size(1)].add_(slice, sign[i / signs.size(1)][i % signs.size(1)]);
    } else {
      const Tensor grouped = slice.movedim(0, -1).unflatten(-1, signs.sizes());
      folded[i].copy_((grouped * signs).sum(-1).movedim(-1, 0));
    }
  }
  return folded;
}

Discrepancy discrepancy(std::string name, const Tensor& whole, const Tensor& folded, const Tensor& expected) {
  const double scale = std::max(norm_of(whole), norm_of(expected));
  return {std::move(name), relative_error(folded - expected, scale, whole)};
}

}  // namespace

std::vector<Discrepancy> compare_convolution(const Call& call, const Trial& trial) {
  const auto geometry = ConvolutionGeometry::unpack(call.settings);
  const int64_t groups = geometry.groups;
  // Each operand is copied from the device only once.
  const Tensor input = trial.operands[0].cpu();
  const Tensor weight = trial.operands[1].cpu();
  const Rng rng(1);
  const Tensor by_sample = random_signs(1, input.size(0), rng.fork("samples"));
  const Tensor by_output = random_signs(groups, weight.size(0) / groups, rng.fork("outputs"));
  const Tensor in_group = random_signs(1, weight.size(1), rng.fork("inputs"));
  const Tensor by_input = in_group.repeat({groups, 1});

  const Tensor one_sample = fold(input, 0, by_sample);
  const Tensor one_output = fold(weight, 0, by_output);
  std::vector<Discrepancy> found = {discrepancy("output", trial.output,
                                                fold(fold(trial.output, 0, by_sample), 1, by_output),
                                                kPlainConvolution.forward(geometry, one_sample, one_output))};
  if (const Tensor& gradient = trial.gradients[0]; gradient.defined()) {
    const Tensor folded = fold(fold(gradient, 0, by_sample), 1, by_input);
    const Tensor expected = kPlainConvolution.backward(geometry, folded, fold(weight, 1, in_group),
                                                       fold(trial.output_gradient, 0, by_sample), {true, false})[0];
    found.push_back(discrepancy("input gradient", gradient, folded, expected));
  }
  if (const Tensor& gradient = trial.gradients[1]; gradient.defined()) {
    // The input channels are not summed, since a 1x1 kernel would then leave a single number to compare.
    const Tensor output_gradient = fold(trial.output_gradient, 1, by_output);
    Tensor expected = at::zeros(one_output.sizes(), at::kDouble);
    for (int64_t i = 0; i < input.size(0); ++i) {
      expected += kPlainConvolution.backward(geometry, input.narrow(0, i, 1).to(at::kDouble), one_output,
                                             output_gradient.narrow(0, i, 1), {false, true})[1];
    }
    found.push_back(discrepancy("weight gradient", gradient, fold(gradient, 0, by_output), expected));
  }
  return found;
}

}  // namespace candor::ops
