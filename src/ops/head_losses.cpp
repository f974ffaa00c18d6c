#include "ops/head_losses.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/channel_loops.h"
#include "ops/convolution_passes.h"
#include "ops/decoder/loops.h"
#include "ops/fast/direct.h"

namespace candor::ops {
namespace {

template <class Visit>
void for_each_logit_row(const Tensor& logits, const Visit& visit) {
  constexpr int64_t kLeastSharedLogits = 1 << 14;
  at::parallel_for(0, logits.size(0), kLeastSharedLogits / logits.size(1), [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) visit(row, logits.data_ptr<float>() + (row * logits.size(1)));
  });
}

struct HeadLosses : torch::autograd::Function<HeadLosses> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& rows, const Tensor& weight,
                        const Tensor& bias, const Tensor& targets) {
    const Tensor logits = at::empty({rows.size(0), weight.size(0)}, at::kFloat);
    fast::direct_convolve({}, rows, weight, bias, logits);
    const Tensor shifts = at::empty({rows.size(0)}, at::kFloat);
    Tensor losses = at::empty({rows.size(0)}, at::kFloat);
    for_each_logit_row(logits, [&](int64_t row, const float* values) {
      const float shift = shifts.data_ptr<float>()[row] = log_sum_exp(values, logits.size(1));
      losses.data_ptr<float>()[row] = shift - values[targets.const_data_ptr<int64_t>()[row]];
    });
    context->save_for_backward({rows, weight, targets, logits, shifts});
    return losses;
  }

  // In fp32, the logits' gradient overwrites them.
  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const Tensor& logits = saved[3];
    const int64_t words = logits.size(1);
    const Tensor factors = gradients[0].contiguous();
    const bool in_bf16 = saved[0].scalar_type() == at::kBFloat16;
    const Tensor of_logits = in_bf16 ? at::empty(logits.sizes(), at::kBFloat16) : logits;
    for_each_logit_row(logits, [&](int64_t row, float* values) {
      thread_local std::vector<float> buffer;
      if (in_bf16) buffer.resize(words);
      float* const exact = in_bf16 ? buffer.data() : values;
      const float factor = factors.const_data_ptr<float>()[row];
      shifted_exp(values, words, saved[4].const_data_ptr<float>()[row], factor, exact);
      exact[saved[2].const_data_ptr<int64_t>()[row]] -= factor;
      if (in_bf16) round_to_bf16(exact, words, of_logits.data_ptr<at::BFloat16>() + (row * words));
    });
    const auto [of_rows, of_weight] = kOwnConvolution.backward(
        {}, saved[0], saved[1], of_logits, {context->needs_input_grad(0), context->needs_input_grad(1)});
    return {of_rows, of_weight, gradient_sums({.gradient = of_logits}).totals(), {}};
  }
};

}  // namespace

Tensor fused_head_losses(const Tensor& rows, const Tensor& weight, const Tensor& bias, const Tensor& targets) {
  return HeadLosses::apply(rows.contiguous(), weight.contiguous(), bias.contiguous(), targets.contiguous());
}

}  // namespace candor::ops
