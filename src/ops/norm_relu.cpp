#include "ops/norm_relu.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/pixel_loops.h"

namespace candor::ops {
namespace {

using namespace pixels;
using torch::autograd::AutogradContext;

// The norm as (x - mean) * scale + bias, from the first three rows of a tensor that must outlive this.
struct ChannelMap {
  ChannelMap(const Tensor& map, const Tensor& rows)
      : input(map), mean(rows.const_data_ptr<float>()), scale(mean + rows.size(1)), bias(scale + rows.size(1)) {}

  template <class T>
  [[nodiscard]] float centred(int64_t offset, int64_t c) const {
    return load(input.from<T>(offset)[c]) - mean[c];
  }
  template <class T>
  [[nodiscard]] float normed(int64_t offset, int64_t c) const {
    return (centred<T>(offset, c) * scale[c]) + bias[c];
  }

  Elements input;
  const float* mean;
  const float* scale;
  const float* bias;
};

// The mean and the biased variance. They are summed around the first pixel, so that little cancels.
std::pair<Tensor, Tensor> batch_statistics(const Tensor& input) {
  const Tensor first = input.as_strided({input.size(1)}, {1}).to(at::kFloat);
  const Tensor sums = channel_sums(input, [x = Elements(input), shift = first.const_data_ptr<float>()]<class T>(
                                              T, int64_t offset, int64_t c, float& sum, float& squares) {
    const float value = load(x.template from<T>(offset)[c]) - shift[c];
    sum += value;
    squares += value * value;
  });
  const Tensor means = sums / (input.numel() / input.size(1));
  return {(first + means[0]).to(at::kFloat), (means[1] - means[0].square()).clamp_min(0).to(at::kFloat)};
}

struct NormRelu : torch::autograd::Function<NormRelu> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const NormParameters& norm, const NormRule& rule) {
    const auto [mean, variance] =
        rule.from_batch ? batch_statistics(input) : std::pair(norm.running_mean, norm.running_var);
    if (rule.from_batch) {
      const double count = static_cast<double>(input.numel()) / static_cast<double>(input.size(1));
      norm.running_mean.lerp_(mean, rule.momentum);
      norm.running_var.lerp_(variance * (count / (count - 1)), rule.momentum);
    }
    const Tensor inverse_deviation = (variance + rule.epsilon).rsqrt();
    const Tensor rows = at::stack({mean, weight * inverse_deviation, bias, inverse_deviation});
    context->save_for_backward({input});
    context->saved_data["rows"] = rows;
    context->saved_data["from batch"] = rule.from_batch;
    return map_like(input, [affine = ChannelMap(input, rows)]<class T>(T, int64_t offset, int64_t c) {
      const float value = affine.template normed<T>(offset, c);
      return zero_if(value < 0, value);
    });
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensor input = context->get_saved_variables()[0];
    const Tensor rows = context->saved_data["rows"].toTensor();
    const Tensor gradient = channels_last(gradients[0]);
    const ChannelMap affine(input, rows);
    const auto passed = [affine, all = Elements(gradient)]<class T>(T, int64_t offset, int64_t c) {
      return zero_if(affine.template normed<T>(offset, c) <= 0, load(all.template from<T>(offset)[c]));
    };
    const Tensor sums =
        channel_sums(input, [=]<class T>(T element, int64_t offset, int64_t c, float& sum, float& moment) {
          const float value = passed(element, offset, c);
          sum += value;
          moment += value * affine.template centred<T>(offset, c);
        }).to(at::kFloat);

    // Through the batch's statistics, each pixel takes a share of every other's gradient.
    const double share = context->saved_data["from batch"].toBool()
                             ? static_cast<double>(input.size(1)) / static_cast<double>(input.numel())
                             : 0;
    const Tensor by_mean = sums[0] * share;
    const Tensor by_variance = sums[1] * rows[3].square() * share;
    const Tensor to_input =
        map_like(input, [=, level = by_mean.const_data_ptr<float>(),
                         slope = by_variance.const_data_ptr<float>()]<class T>(T element, int64_t offset, int64_t c) {
          return affine.scale[c] *
                 (passed(element, offset, c) - level[c] - (slope[c] * affine.template centred<T>(offset, c)));
        });
    return {to_input, sums[1] * rows[3], sums[0].clone(), {}, {}};
  }
};

}  // namespace

Tensor fused_norm_relu(const Tensor& input, const NormParameters& norm, const NormRule& rule) {
  return NormRelu::apply(input, norm.weight, norm.bias, norm, rule);
}

}  // namespace candor::ops
