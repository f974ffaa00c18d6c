#include <ATen/TensorOperators.h>
#include <ATen/ops/constant_pad_nd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>

#include "ops/kernels.h"
#include "ops/response_loops.h"

namespace candor::ops {
namespace {

ResponseNorm response_norm_of(const Shape& settings) {
  return {settings[0], std::bit_cast<double>(settings[1]), std::bit_cast<double>(settings[2]),
          std::bit_cast<double>(settings[3])};
}

// libtorch has no kernel for it.
Tensor elementary_response_norm(const Shape& settings, const Tensors& in) {
  const auto [size, alpha, beta, k] = response_norm_of(settings);
  const Tensor x = in[0].scalar_type() == at::kBFloat16 ? in[0].to(at::kFloat) : in[0];
  const Tensor squares = at::constant_pad_nd(x.movedim(1, -1).square(), {size / 2, size / 2});
  Tensor sums = squares.narrow(-1, 0, x.size(1));
  for (int64_t i = 1; i < size; ++i) sums = sums + squares.narrow(-1, i, x.size(1));
  return (x * ((sums * (alpha / static_cast<double>(size))) + k).pow(-beta).movedim(-1, 1)).to(in[0].scalar_type());
}

struct OwnResponseNorm : torch::autograd::Function<OwnResponseNorm> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& input, const Shape& settings) {
    context->save_for_backward({input});
    context->saved_data["settings"] = settings;
    return normalise_responses(response_norm_of(settings), input, {});
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const ResponseNorm norm = response_norm_of(context->saved_data["settings"].toIntVector());
    return {normalise_responses(norm, context->get_saved_variables()[0], channels_last(gradients[0])), {}};
  }
};

const Kernel kResponseNorm{
    .name = "local response norm",
    .operand_names = {"input"},
    .library = elementary_response_norm,
    .plain = elementary_response_norm,
    .own = [](const Shape& settings, const Tensors& in) { return OwnResponseNorm::apply(in[0], settings); },
    .prefers_own = has_own_loops,
    .samples_are_independent = true};

}  // namespace

Tensor response_norm(const Site& site, const Tensor& input, const ResponseNorm& norm) {
  const Shape settings = {norm.size, std::bit_cast<int64_t>(norm.alpha), std::bit_cast<int64_t>(norm.beta),
                          std::bit_cast<int64_t>(norm.k)};
  // Otherwise random operands could give a negative base, and verification would fail on its power.
  if (norm.k <= 0 || norm.alpha < 0) return elementary_response_norm(settings, {input});
  return site.kernels.run(kResponseNorm, settings, {channels_last(input)}, site.layer);
}

}  // namespace candor::ops
