// Batch norm, a residual and ReLU as one CPU kernel.
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>

#include "ops/batch_norm.h"
#include "ops/channel_loops.h"

namespace candor::ops {
namespace {

using torch::autograd::AutogradContext;

// What the backward pass needs of each channel, as the rows of one tensor.
struct NormRows {
  explicit NormRows(const Tensor& rows)
      : mean(rows.data_ptr<float>()),
        scale(mean + rows.size(1)),
        bias(scale + rows.size(1)),
        inverse_deviation(bias + rows.size(1)) {}

  [[nodiscard]] ChannelAffine affine() const { return {mean, scale, bias}; }

  float* mean;
  float* scale;
  float* bias;
  float* inverse_deviation;
};

// Also updates the running statistics. The first pixel is subtracted before summing, to limit cancellation.
Tensor norm_rows(const Tensor& input, const NormParameters& norm, bool from_batch) {
  const int64_t channels = input.size(1);
  const auto count = static_cast<double>(input.numel()) / static_cast<double>(channels);
  const Tensor first = from_batch ? input.as_strided({channels}, {1}).to(at::kFloat) : Tensor();
  const float* const shift = from_batch ? first.const_data_ptr<float>() : nullptr;
  const ChannelSums sums = from_batch ? shifted_sums(input, shift) : ChannelSums();
  Tensor result = at::empty({4, channels}, at::kFloat);
  const NormRows rows(result);
  const auto weight = norm.weight.accessor<float, 1>();
  const auto bias = norm.bias.accessor<float, 1>();
  auto running_mean = norm.running_mean.accessor<float, 1>();
  auto running_var = norm.running_var.accessor<float, 1>();
  for (int64_t c = 0; c < channels; ++c) {
    double mean = running_mean[c];
    double variance = running_var[c];
    if (from_batch) {
      const double offset = sums.first[c] / count;
      mean = shift[c] + offset;
      variance = std::max((sums.second[c] / count) - (offset * offset), 0.0);
      running_mean[c] += static_cast<float>(kNormMomentum * (mean - running_mean[c]));
      running_var[c] += static_cast<float>(kNormMomentum * ((variance * count / (count - 1)) - running_var[c]));
    }
    rows.mean[c] = static_cast<float>(mean);
    rows.inverse_deviation[c] = 1 / std::sqrt(static_cast<float>(variance + norm.epsilon));
    rows.scale[c] = weight[c] * rows.inverse_deviation[c];
    rows.bias[c] = bias[c];
  }
  return result;
}

struct FusedNorm : torch::autograd::Function<FusedNorm> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& /*weight*/, const Tensor& /*bias*/,
                        const std::optional<Tensor>& residual, const NormParameters& norm, bool from_batch,
                        bool rectifies) {
    const Tensor rows = norm_rows(input, norm, from_batch);
    context->saved_data["rows"] = rows;
    context->saved_data["from batch"] = from_batch;
    context->saved_data["rectifies"] = rectifies;
    Tensor output = at::empty_like(input);
    apply_affine(input, NormRows(rows).affine(), residual.value_or(Tensor()), rectifies, output);
    context->save_for_backward({input, residual ? output : Tensor()});
    return output;
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const Tensor& input = saved[0];
    const NormRows rows(context->saved_data["rows"].toTensor());
    const PassedGradient source{.gradient = channels_last(gradients[0]),
                                .input = input,
                                .affine = rows.affine(),
                                .rectifies = context->saved_data["rectifies"].toBool(),
                                .output = saved[1],
                                .passed = saved[1].defined() ? at::empty_like(input) : Tensor()};
    const ChannelSums sums = gradient_sums(source);
    const int64_t channels = input.size(1);
    // With batch statistics, each pixel's gradient depends on all the other pixels.
    const double share = context->saved_data["from batch"].toBool()
                             ? static_cast<double>(channels) / static_cast<double>(input.numel())
                             : 0;
    const Tensor of_weight = at::empty({channels}, at::kFloat);
    auto* const by_channel = of_weight.data_ptr<float>();
    std::vector<float> level(channels);
    std::vector<float> slope(channels);
    for (int64_t c = 0; c < channels; ++c) {
      by_channel[c] = static_cast<float>(sums.second[c] * rows.inverse_deviation[c]);
      level[c] = static_cast<float>(sums.first[c] * share);
      slope[c] = static_cast<float>(share * by_channel[c] * rows.inverse_deviation[c]);
    }
    return {context->needs_input_grad(0) ? affine_input_gradient(source, level.data(), slope.data()) : Tensor(),
            of_weight,
            sums.totals(),
            source.passed,
            {},
            {},
            {}};
  }
};

}  // namespace

Tensor fused_norm(const Tensor& input, const NormParameters& norm, bool from_batch, bool rectifies,
                  const Tensor& residual) {
  return FusedNorm::apply(input, norm.weight, norm.bias, residual.defined() ? std::optional(residual) : std::nullopt,
                          norm, from_batch, rectifies);
}

}  // namespace candor::ops
