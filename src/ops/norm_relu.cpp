#include "ops/norm_relu.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>

namespace candor::ops {
namespace {

using torch::autograd::AutogradContext;

// Pixels that are summed in fp32, before the sums are added in double precision.
constexpr int64_t kBlockPixels = 256;

// These are written on bits, with no branch, so that the loops that use them are vectorised.
float load(float value) { return value; }
float load(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16U); }

void store(float value, float& out) { out = value; }
// Rounds to the nearest, and to even. A NaN that arithmetic makes stays one.
void store(float value, uint16_t& bf16) {
  const auto bits = std::bit_cast<uint32_t>(value);
  bf16 = static_cast<uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
}

float zero_if(bool condition, float value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & (static_cast<uint32_t>(condition) - 1U));
}

int64_t blocks_in(const Tensor& map) { return ((map.numel() / map.size(1)) + kBlockPixels - 1) / kBlockPixels; }

// Calls `visit(element, block, offset)` for each pixel, where `element` is a float, or a bf16's bits.
template <class Visit>
void for_each_pixel(const Tensor& map, const Visit& visit) {
  const int64_t channels = map.size(1);
  const int64_t size = map.numel();
  const int64_t block_size = kBlockPixels * channels;
  const bool is_bf16 = map.scalar_type() == at::kBFloat16;
  at::parallel_for(0, blocks_in(map), 1, [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) {
      for (int64_t offset = block * block_size; offset < std::min(size, (block + 1) * block_size); offset += channels) {
        is_bf16 ? visit(uint16_t{0}, block, offset) : visit(0.0F, block, offset);
      }
    }
  });
}

struct Elements {
  explicit Elements(const Tensor& map) : start(map.data_ptr()) {}

  template <class T>
  [[nodiscard]] T* from(int64_t offset) const {
    return static_cast<T*>(start) + offset;
  }

  void* start;
};

// Two sums for each channel, [2, C] in double precision. `terms(element, offset, channel, sum, sum)` adds to both.
template <class Terms>
Tensor channel_sums(const Tensor& map, const Terms& terms) {
  const int64_t channels = map.size(1);
  const Tensor sums = at::zeros({blocks_in(map), 2, channels}, at::kFloat);
  for_each_pixel(map, [=, all = sums.data_ptr<float>()](auto element, int64_t block, int64_t offset) {
    const Terms local = terms;
    const int64_t count = channels;
    float* out = all + (2 * block * count);
#pragma omp simd
    for (int64_t c = 0; c < count; ++c) local(element, offset, c, out[c], out[count + c]);
  });
  return sums.sum(0, false, at::kDouble);
}

// `value(element, offset, channel)` gives each element of a new map.
template <class Value>
Tensor map_like(const Tensor& map, const Value& value) {
  Tensor result = at::empty_like(map);
  for_each_pixel(map, [=, channels = map.size(1), all = Elements(result)]<class T>(T element, int64_t, int64_t offset) {
    const Value local = value;
    const int64_t count = channels;
    T* out = all.template from<T>(offset);
#pragma omp simd
    for (int64_t c = 0; c < count; ++c) store(local(element, offset, c), out[c]);
  });
  return result;
}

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
