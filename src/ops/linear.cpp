#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linear.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <cmath>

#include "ops/channel_loops.h"
#include "ops/convolution_passes.h"
#include "ops/fast/direct.h"
#include "ops/kernels.h"
#include "ops/ops.h"
#include "ops/random.h"

namespace candor::ops {
namespace {

Tensor plain_linear(const Shape& /*settings*/, const Tensors& in) {
  Tensors rows;
  for (const Tensor& row : in[0].split(1)) rows.push_back((in[1] * row.unsqueeze(1)).sum(2) + in[2]);
  return at::cat(rows);
}

Tensor library_linear(const Shape& /*settings*/, const Tensors& in) {
  return at::linear(in[0], in[1].to(in[0].scalar_type()), in[2].to(in[0].scalar_type()));
}

// A linear layer is a convolution with no spatial axes.
struct OwnLinear : torch::autograd::Function<OwnLinear> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& rows, const Tensor& weight,
                        const Tensor& bias) {
    context->save_for_backward({rows, weight});
    Tensor output = at::empty({rows.size(0), weight.size(0)}, rows.options());
    fast::direct_convolve({}, rows, weight, bias, output);
    return output;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const Tensor gradient = gradients[0].contiguous();
    const auto [of_rows, of_weight] = kOwnConvolution.backward(
        {}, saved[0], saved[1], gradient, {context->needs_input_grad(0), context->needs_input_grad(1)});
    return {of_rows, of_weight,
            context->needs_input_grad(2) ? gradient_sums({.gradient = gradient}).totals() : Tensor()};
  }
};

// Freivalds' check, since a full reference of a transformer's layer would take seconds: each result is multiplied by a
// few random vectors, which preserves an error's expected size.
std::vector<Discrepancy> compare_linear(const Call& /*call*/, const Trial& trial) {
  constexpr int64_t kVectors = 4;
  const auto exact = [](const Tensor& tensor) { return tensor.detach().to(at::kCPU, at::kDouble); };
  const Tensor input = exact(trial.operands[0]);
  const Tensor weight = exact(trial.operands[1]);
  const auto vectors = [&](int64_t length) {
    return length <= kVectors ? at::eye(length, at::kDouble)
                              : exact(random_uniform({length, kVectors}, -1, 1, Rng(1))).sign();
  };
  std::vector<Discrepancy> found;
  const auto compare = [&](const char* name, const Tensor& whole, const Tensor& by, const Tensor& expected) {
    const double scale = std::max(norm_of(expected), std::sqrt(static_cast<double>(expected.numel() * by.size(0))));
    found.push_back({name, relative_error(exact(whole).matmul(by) - expected, scale, whole)});
  };
  const Tensor by_output = vectors(weight.size(0));
  const Tensor by_input = vectors(weight.size(1));
  compare("output", trial.output, by_output,
          input.mm(weight.t().mm(by_output)) + exact(trial.operands[2]).matmul(by_output));
  if (!trial.output_gradient.defined()) return found;
  const Tensor gradient = exact(trial.output_gradient);
  if (trial.gradients[0].defined())
    compare("input gradient", trial.gradients[0], by_input, gradient.mm(weight.mm(by_input)));
  if (trial.gradients[1].defined())
    compare("weight gradient", trial.gradients[1], by_input, gradient.t().mm(input.mm(by_input)));
  if (trial.gradients[2].defined())
    compare("bias gradient", trial.gradients[2].unsqueeze(1), vectors(1), gradient.sum(0).unsqueeze(1));
  return found;
}

const Kernel kLinear{.name = "linear layer",
                     .operand_names = {"input", "weight", "bias"},
                     .library = library_linear,
                     .plain = plain_linear,
                     .own = [](const Shape&, const Tensors& in) { return OwnLinear::apply(in[0], in[1], in[2]); },
                     .prefers_own = prefers_own_convolution,
                     .compare = compare_linear,
                     .slow_in_emulated_bf16 = true,
                     .is_raced = true};

}  // namespace

Tensor linear(const Site& site, const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const Tensor rows = input.flatten(0, -2).contiguous();
  const Tensor output = site.kernels.run(kLinear, {}, {rows, weight.contiguous(), bias.contiguous()}, site.layer);
  return input.dim() == 2 ? output : output.unflatten(0, input.sizes().slice(0, input.dim() - 1));
}

}  // namespace candor::ops
