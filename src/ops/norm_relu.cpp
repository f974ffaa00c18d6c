// Batch norm, a residual and ReLU as one CPU kernel.
#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/batch_norm.h"
#include "ops/pixel_loops.h"

namespace candor::ops {
namespace {

using namespace pixels;
using torch::autograd::AutogradContext;

// Batch norm as (x - mean) * scale + bias. Those are the first three rows of `rows`, which must outlive this.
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

// Returns the mean and the biased variance. The first pixel is subtracted before summing, to limit cancellation.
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

// Returns the gradients of the input, the weight and the bias, in two passes over the input. The gradient of each
// normalised value comes from `first_passed` in the first pass, and from `passed` in the second.
template <class FirstPassed, class Passed>
Tensors norm_gradients(const Tensor& input, const Tensor& rows, bool from_batch, const FirstPassed& first_passed,
                       const Passed& passed) {
  const ChannelMap affine(input, rows);
  const Tensor sums =
      channel_sums(input, [=]<class T>(T element, int64_t offset, int64_t c, float& sum, float& moment) {
        const float value = first_passed(element, offset, c);
        sum += value;
        moment += value * affine.template centred<T>(offset, c);
      }).to(at::kFloat);

  // With batch statistics, each pixel's gradient depends on all the other pixels.
  const double share = from_batch ? static_cast<double>(input.size(1)) / static_cast<double>(input.numel()) : 0;
  const Tensor by_mean = sums[0] * share;
  const Tensor by_variance = sums[1] * rows[3].square() * share;
  const Tensor to_input =
      map_like(input, [=, level = by_mean.const_data_ptr<float>(),
                       slope = by_variance.const_data_ptr<float>()]<class T>(T element, int64_t offset, int64_t c) {
        return affine.scale[c] *
               (passed(element, offset, c) - level[c] - (slope[c] * affine.template centred<T>(offset, c)));
      });
  return {to_input, sums[1] * rows[3], sums[0].clone()};
}

struct NormRelu : torch::autograd::Function<NormRelu> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const std::optional<Tensor>& residual, const NormParameters& norm, bool from_batch) {
    const auto [mean, variance] = from_batch ? batch_statistics(input) : std::pair(norm.running_mean, norm.running_var);
    if (from_batch) {
      const double count = static_cast<double>(input.numel()) / static_cast<double>(input.size(1));
      norm.running_mean.lerp_(mean, kNormMomentum);
      norm.running_var.lerp_(variance * (count / (count - 1)), kNormMomentum);
    }
    const Tensor inverse_deviation = (variance + kNormEpsilon).rsqrt();
    const Tensor rows = at::stack({mean, weight * inverse_deviation, bias, inverse_deviation});
    context->saved_data["rows"] = rows;
    context->saved_data["from batch"] = from_batch;
    const ChannelMap affine(input, rows);
    if (!residual) {
      context->save_for_backward({input});
      return map_like(input, [=]<class T>(T, int64_t offset, int64_t c) {
        const float value = affine.template normed<T>(offset, c);
        return zero_if(value < 0, value);
      });
    }
    Tensor output = map_like(input, [=, other = Elements(*residual)]<class T>(T, int64_t offset, int64_t c) {
      const float value = affine.template normed<T>(offset, c) + load(other.template from<T>(offset)[c]);
      return zero_if(value < 0, value);
    });
    context->save_for_backward({input, output});
    return output;
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const Tensor rows = context->saved_data["rows"].toTensor();
    const bool from_batch = context->saved_data["from batch"].toBool();
    const Tensor gradient = channels_last(gradients[0]);
    const Elements given(gradient);
    Tensors found;
    if (saved.size() == 1) {
      const auto passed = [given, affine = ChannelMap(saved[0], rows)]<class T>(T, int64_t offset, int64_t c) {
        return zero_if(affine.template normed<T>(offset, c) <= 0, load(given.template from<T>(offset)[c]));
      };
      found = norm_gradients(saved[0], rows, from_batch, passed, passed);
    } else {
      const Tensor to_residual = at::empty_like(gradient);
      const Elements kept(to_residual);
      found = norm_gradients(
          saved[0], rows, from_batch,
          [given, kept, output = Elements(saved[1])]<class T>(T, int64_t offset, int64_t c) {
            const float value =
                zero_if(load(output.template from<T>(offset)[c]) <= 0, load(given.template from<T>(offset)[c]));
            store(value, kept.template from<T>(offset)[c]);
            return value;
          },
          [kept]<class T>(T, int64_t offset, int64_t c) { return load(kept.template from<T>(offset)[c]); });
      found.push_back(to_residual);
    }
    found.resize(6);
    return found;
  }
};

}  // namespace

Tensor fused_norm_relu(const Tensor& input, const NormParameters& norm, bool from_batch, const Tensor& residual) {
  return NormRelu::apply(input, norm.weight, norm.bias, residual.defined() ? std::optional(residual) : std::nullopt,
                         norm, from_batch);
}

}  // namespace candor::ops
