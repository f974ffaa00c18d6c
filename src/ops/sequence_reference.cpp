#include "ops/sequence_reference.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>

#include "ops/random.h"
#include "ops/verify.h"

namespace candor::ops {
namespace {

// The reference must fit in the memory that the training step has just freed.
constexpr int64_t kMostSequencesAtOnce = 16;
constexpr int64_t kLeastParts = 4;
constexpr int64_t kWeightRowsAtOnce = 256;

Tensor exact(const Tensor& tensor) {
  return tensor.detach().to(at::kCPU, tensor.is_floating_point() ? at::kDouble : tensor.scalar_type());
}

Tensor folded(const Tensor& weight_gradient, const Tensor& signs) {
  Tensors sums;
  for (const Tensor& rows : weight_gradient.split(kWeightRowsAtOnce)) sums.push_back(exact(rows).matmul(signs));
  return at::cat(sums);
}

// Accumulates one result's squared error against the reference, a chunk at a time.
struct Distance {
  double squared_error = 0;
  double squared_size = 0;

  void add(const Tensor& actual, const Tensor& expected) {
    squared_error += std::pow(norm_of(exact(actual) - expected.detach()), 2);
    squared_size += std::pow(norm_of(expected), 2);
  }
};

class Comparison {
 public:
  Comparison(const Call& call, const Trial& trial)
      : call_(call), trial_(trial), terms_(trial.operands.size()), distances_(trial.operands.size()) {
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (!is_shared(i)) continue;
      Term& term = terms_[i];
      term.value = exact(trial.operands[i]);
      if (!needs_gradient(i)) continue;
      if (term.value.dim() == 2) {
        term.probe = at::zeros({term.value.size(0)}, at::kDouble);
        term.signs = (random_uniform({term.value.size(1)}, -1, 1, Rng(i)).ge(0).to(at::kDouble) * 2) - 1;
      }
      leaf(i).requires_grad_();
    }
  }

  void add_sequences(Formula formula, int64_t first, int64_t end) {
    const auto part = [&](const Tensor& batch) { return batch.slice(0, first, end); };
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (!is_shared(i)) terms_[i].value = exact(part(trial_.operands[i])).requires_grad_(needs_gradient(i));
    }
    const Tensor expected = formula(terms_);
    output_.add(part(trial_.output), expected);
    if (!trial_.output_gradient.defined()) return;
    expected.backward(exact(part(trial_.output_gradient)));
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (!is_shared(i) && needs_gradient(i)) distances_[i].add(part(trial_.gradients[i]), leaf(i).grad());
    }
  }

  std::vector<Discrepancy> finish() {
    std::vector<Discrepancy> found = {{"output", error_of(output_, trial_.output)}};
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (!needs_gradient(i)) continue;
      const Tensor& gradient = trial_.gradients[i];
      if (is_shared(i))
        distances_[i].add(terms_[i].signs.defined() ? folded(gradient, terms_[i].signs) : gradient, leaf(i).grad());
      found.push_back({std::string(call_.kernel->operand_names[i]) + " gradient", error_of(distances_[i], gradient)});
    }
    return found;
  }

 private:
  [[nodiscard]] bool is_shared(size_t i) const {
    const std::string_view name = call_.kernel->operand_names[i];
    return name.ends_with("weight") || name == "bias";
  }
  [[nodiscard]] bool needs_gradient(size_t i) const { return call_.operands[i].needs_gradient; }
  Tensor& leaf(size_t i) { return terms_[i].probe.defined() ? terms_[i].probe : terms_[i].value; }

  [[nodiscard]] double error_of(const Distance& distance, const Tensor& whole) const {
    const double floor = call_.kernel->cancellation_scale * std::sqrt(static_cast<double>(whole.numel()));
    const double scale = std::max({std::sqrt(distance.squared_size), norm_of(whole), floor});
    return relative_error(at::zeros({}, at::kDouble) + std::sqrt(distance.squared_error), scale, whole);
  }

  const Call& call_;
  const Trial& trial_;
  Terms terms_;
  Distance output_;
  std::vector<Distance> distances_;
};

}  // namespace

Tensor Term::times(const Tensor& input) const {
  const Tensor sums = input.matmul(value.t());
  return probe.defined() ? sums.addcmul(input.matmul(signs).unsqueeze(-1), probe) : sums;
}

Tensor Term::rows(const Tensor& indices) const {
  const Tensor flat = indices.flatten();
  Tensor picked = value.index_select(0, flat);
  if (probe.defined()) picked = picked + probe.index_select(0, flat).outer(signs);
  return picked.unflatten(0, indices.sizes());
}

Tensor evaluate_formula(Formula formula, const Tensors& operands) {
  Terms terms;
  for (const Tensor& operand : operands) terms.push_back({operand});
  return formula(terms);
}

std::vector<Discrepancy> compare_with_formula(Formula formula, const Call& call, const Trial& trial) {
  const at::AutoGradMode with_gradients(true);
  Comparison comparison(call, trial);
  const int64_t count = trial.output.size(0);
  const int64_t at_once = std::min(kMostSequencesAtOnce, (count + kLeastParts - 1) / kLeastParts);
  for (int64_t first = 0; first < count; first += at_once) comparison.add_sequences(formula, first, first + at_once);
  return comparison.finish();
}

Tensor within(const Tensor& lengths, int64_t steps) {
  return at::arange(steps, lengths.options()).lt(lengths.unsqueeze(1));
}

void draw_integers(Tensor& operand, int64_t least, int64_t most, Rng rng) {
  operand = at::zeros(operand.sizes(), at::kLong);
  auto* const values = operand.data_ptr<int64_t>();
  for (int64_t i = 0; i < operand.numel(); ++i) values[i] = i == 0 ? most : least + rng.below(most - least + 1);
}

void scale_by_inputs(Tensor& weight) { weight.div_(std::sqrt(static_cast<double>(weight.size(1)))); }

}  // namespace candor::ops
