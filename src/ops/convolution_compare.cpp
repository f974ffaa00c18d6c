// Verifies a convolution with Freivalds' check, since a full reference in double precision would take minutes. A
// convolution is linear in each operand, so summing its results with random signs equals a far smaller convolution of
// operands summed with the same signs. Every element takes part, and the signs preserve an error's expected size.
#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <bit>

#include "ops/convolution_passes.h"
#include "ops/random.h"
#include "ops/verify.h"

namespace candor::ops {
namespace {

constexpr int64_t kLeastCompared = 9;

// Returns random values of +1 or -1, as [groups, per_group].
Tensor random_signs(int64_t groups, int64_t per_group, Rng rng) {
  return random_uniform({groups, per_group}, -1, 1, rng).ge(0).to(at::kDouble) * 2 - 1;
}

double widened(double value) { return value; }
double widened(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16U); }

// `values` is [outer][groups][terms][inner], and `sums` is the same without the terms.
template <class T>
void add_signed(const T* values, const Tensor& signs, int64_t outer, int64_t inner, double* sums) {
  constexpr int64_t kPiece = 2048;
  const int64_t groups = signs.size(0);
  const int64_t terms = signs.size(1);
  const int64_t pieces = (inner + kPiece - 1) / kPiece;
  const auto* const all_signs = signs.const_data_ptr<double>();
  const int64_t grain = 16 * kPiece / (terms * std::min(inner, kPiece));
  at::parallel_for(0, outer * groups * pieces, grain, [&](int64_t first, int64_t end) {
    for (int64_t task = first; task < end; ++task) {
      const int64_t line = pieces == 1 ? task : task / pieces;
      const double* const sign = all_signs + (groups == 1 ? 0 : line % groups * terms);
      const T* const in = values + (line * terms * inner);
      if (inner == 1) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t term = 0; term < terms; ++term) sum += sign[term] * widened(in[term]);
        sums[line] = sum;
        continue;
      }
      const int64_t start = task % pieces * kPiece;
      const int64_t stop = std::min(start + kPiece, inner);
      for (int64_t term = 0; term < terms; ++term) {
#pragma omp simd
        for (int64_t i = start; i < stop; ++i) sums[(line * inner) + i] += sign[term] * widened(in[(term * inner) + i]);
      }
    }
  });
}

// Reduces axis 0 or 1 to one signed sum for each group, in double precision on the CPU.
Tensor fold(const Tensor& tensor, int64_t axis, const Tensor& signs) {
  const Tensor values = tensor.detach().cpu().movedim(1, -1).contiguous();
  Shape shape = values.sizes().vec();
  (axis == 0 ? shape.front() : shape.back()) = signs.size(0);
  const Tensor folded = at::zeros(shape, at::kDouble);
  if (values.numel() == 0) return folded.movedim(-1, 1);
  const int64_t others = values.numel() / tensor.size(axis);
  const auto add = [&]<class T>(T) {
    add_signed(static_cast<const T*>(values.const_data_ptr()), signs, axis == 0 ? 1 : others, axis == 0 ? others : 1,
               folded.data_ptr<double>());
  };
  values.scalar_type() == at::kBFloat16 ? add(uint16_t{}) : values.scalar_type() == at::kFloat ? add(0.0F) : add(0.0);
  return folded.movedim(-1, 1);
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
    const Tensor output_gradient = fold(trial.output_gradient, 1, by_output);
    Tensor folded = fold(gradient, 0, by_output);
    Tensor expected;
    if (folded.numel() >= kLeastCompared * weight.size(1)) {
      folded = fold(folded, 1, in_group);
      expected =
          kPlainConvolution.backward(geometry, fold(input, 1, by_input), folded, output_gradient, {false, true})[1];
    } else {
      // Summing the input channels too would leave too few numbers to compare. One sample at a time saves memory.
      expected = at::zeros(one_output.sizes(), at::kDouble);
      for (int64_t i = 0; i < input.size(0); ++i) {
        expected += kPlainConvolution.backward(geometry, input.narrow(0, i, 1).to(at::kDouble), one_output,
                                               output_gradient.narrow(0, i, 1), {false, true})[1];
      }
    }
    found.push_back(discrepancy("weight gradient", gradient, folded, expected));
  }
  return found;
}

}  // namespace candor::ops
