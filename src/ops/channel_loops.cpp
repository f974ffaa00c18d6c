#include "ops/channel_loops.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/channel_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::HWY_NAMESPACE {
namespace {

using namespace simd;

constexpr int64_t kPixelsAtOnce = 4;
constexpr int64_t kBlockValues = 16'384;
constexpr int64_t kLeastBlockPixels = 32;
constexpr int64_t kMostBlocks = 256;

// Threads take whole blocks of pixels. Each block is summed in fp32, and the blocks' sums in double precision.
int64_t blocks_in(const Tensor& map) {
  const int64_t pixels = map.numel() / map.size(1);
  return std::clamp<int64_t>(std::min(map.numel() / kBlockValues, pixels / kLeastBlockPixels), 1, kMostBlocks);
}

template <class T>
T* values_of(const Tensor& map) {
  return map.defined() ? static_cast<T*>(map.data_ptr()) : nullptr;
}

// Calls `visit(lanes, channel, first, end)` for a vector of channels of a few pixels. Their values are those from
// `first` to `end`, a pixel apart. The functor is copied, so that no store can alias it.
template <class Visit>
HWY_NOINLINE HWY_FLATTEN void sweep(int64_t channels, int64_t first_pixel, int64_t end_pixel, const Visit visit) {
  for (int64_t pixel = first_pixel; pixel < end_pixel; pixel += kPixelsAtOnce) {
    const int64_t end = std::min(pixel + kPixelsAtOnce, end_pixel) * channels;
    for_each_vector(channels, [&](auto lanes, int64_t channel)
                                  HWY_ATTR { visit(lanes, channel, (pixel * channels) + channel, end); });
  }
}

// `visit_for(block)` returns the functor for sweep().
template <class VisitFor>
void sweep_blocks(const Tensor& map, const VisitFor& visit_for) {
  const int64_t channels = map.size(1);
  const int64_t pixels = map.numel() / channels;
  const int64_t blocks = blocks_in(map);
  at::parallel_for(0, blocks, 1, [&](int64_t first, int64_t end) HWY_ATTR {
    for (int64_t block = first; block < end; ++block)
      sweep(channels, pixels * block / blocks, pixels * (block + 1) / blocks, visit_for(block));
  });
}

// `terms(lanes, channel, first, end, sum, sum)` adds to both sums.
template <class Terms>
ChannelSums sum_blocks(const Tensor& map, const Terms& terms) {
  const int64_t channels = map.size(1);
  const int64_t pitch = hwy::RoundUpTo(channels, 16);
  const Tensor memory = at::empty({blocks_in(map), 2, pitch}, at::kFloat);
  auto* const by_block = memory.data_ptr<float>();
  sweep_blocks(map, [&](int64_t block) HWY_ATTR {
    float* const sums = by_block + (2 * block * pitch);
    std::fill_n(sums, 2 * pitch, 0.0F);
    return [=](auto lanes, int64_t channel, int64_t first, int64_t end) HWY_ATTR {
      Floats a = all(0);
      Floats b = a;
      terms(lanes, channel, first, end, a, b);
      Whole::store(hn::Add(a, Whole::load(sums + channel)), sums + channel);
      Whole::store(hn::Add(b, Whole::load(sums + pitch + channel)), sums + pitch + channel);
    };
  });
  ChannelSums totals{std::vector<double>(channels), std::vector<double>(channels)};
  for (const float* sums = by_block; sums != by_block + memory.numel(); sums += 2 * pitch) {
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      totals.first[c] += sums[c];
      totals.second[c] += sums[pitch + c];
    }
  }
  return totals;
}

struct AffineLanes {
  template <class Lanes>
  HWY_INLINE AffineLanes(Lanes lanes, const ChannelAffine& affine, int64_t channel)
      : mean(affine.scale != nullptr ? lanes.load(affine.mean + channel) : all(0)),
        scale(affine.scale != nullptr ? lanes.load(affine.scale + channel) : all(1)),
        bias(affine.bias != nullptr ? lanes.load(affine.bias + channel) : all(0)) {}

  [[nodiscard]] HWY_INLINE Floats of_centred(Floats centred) const { return hn::MulAdd(centred, scale, bias); }

  Floats mean;
  Floats scale;
  Floats bias;
};

// Both directions of a ReLU keep a NaN.
HWY_INLINE Floats unless_below(Floats gate, Floats value) { return hn::IfThenZeroElse(hn::Le(gate, all(0)), value); }

void apply(const Tensor& input, const ChannelAffine& affine, const Tensor& residual, bool rectifies,
           const Tensor& output) {
  with_element(input.scalar_type() == at::kBFloat16, [&]<class T>(T) HWY_ATTR {
    const auto visit = [=, step = input.size(1), in = values_of<T>(input), other = values_of<T>(residual),
                        out = values_of<T>(output)](auto lanes, int64_t channel, int64_t first, int64_t end) HWY_ATTR {
      const AffineLanes map(lanes, affine, channel);
      for (int64_t i = first; i < end; i += step) {
        Floats value = map.of_centred(hn::Sub(lanes.load(in + i), map.mean));
        if (other != nullptr) value = hn::Add(value, lanes.load(other + i));
        lanes.store(rectifies ? unless_below(value, value) : value, out + i);
      }
    };
    sweep_blocks(input, [&](int64_t) HWY_ATTR { return visit; });
  });
}

void narrow(const float* values, int64_t count, at::BFloat16* rounded) {
  for_each_vector(count, [&](auto lanes, int64_t i)
                             HWY_ATTR { lanes.store(lanes.load(values + i), reinterpret_cast<Bf16*>(rounded) + i); });
}

ChannelSums sum_shifted(const Tensor& input, const float* shifts) {
  ChannelSums sums;
  with_element(input.scalar_type() == at::kBFloat16, [&]<class T>(T) HWY_ATTR {
    sums = sum_blocks(
        input, [=, step = input.size(1), in = values_of<T>(input)](auto lanes, int64_t channel, int64_t first,
                                                                   int64_t end, Floats& sum, Floats& squares) HWY_ATTR {
          const Floats shift = lanes.load(shifts + channel);
          for (int64_t i = first; i < end; i += step) {
            const Floats value = hn::Sub(lanes.load(in + i), shift);
            sum = hn::Add(sum, value);
            squares = hn::MulAdd(value, value, squares);
          }
        });
  });
  return sums;
}

template <class T>
struct GradientTerms {
  template <class Lanes>
  HWY_INLINE void operator()(Lanes lanes, int64_t channel, int64_t first, int64_t end, Floats& sum,
                             Floats& moment) const {
    const AffineLanes map(lanes, affine, channel);
    for (int64_t i = first; i < end; i += step) {
      Floats value = lanes.load(given + i);
      const Floats centred = in != nullptr ? hn::Sub(lanes.load(in + i), map.mean) : all(0);
      if (out != nullptr) {
        value = unless_below(lanes.load(out + i), value);
        lanes.store(value, passed + i);
      } else if (rectifies) {
        value = unless_below(map.of_centred(centred), value);
      }
      sum = hn::Add(sum, value);
      moment = hn::MulAdd(value, centred, moment);
    }
  }

  int64_t step;
  ChannelAffine affine;
  bool rectifies;
  const T* given;
  const T* in;
  const T* out;
  T* passed;
};

ChannelSums sum_gradient(const PassedGradient& source) {
  ChannelSums sums;
  with_element(source.gradient.scalar_type() == at::kBFloat16, [&]<class T>(T) HWY_ATTR {
    sums = sum_blocks(source.gradient, GradientTerms<T>{source.gradient.size(1), source.affine, source.rectifies,
                                                        values_of<T>(source.gradient), values_of<T>(source.input),
                                                        values_of<T>(source.output), values_of<T>(source.passed)});
  });
  return sums;
}

void pass_back(const PassedGradient& source, const float* levels, const float* slopes, const Tensor& result) {
  const bool has_passed = source.passed.defined();
  with_element(result.scalar_type() == at::kBFloat16, [&]<class T>(T) HWY_ATTR {
    const auto visit = [levels, slopes, step = result.size(1), affine = source.affine,
                        rectifies = source.rectifies && !has_passed, in = values_of<T>(source.input),
                        given = values_of<T>(has_passed ? source.passed : source.gradient),
                        out = values_of<T>(result)](auto lanes, int64_t channel, int64_t first, int64_t end) HWY_ATTR {
      const AffineLanes map(lanes, affine, channel);
      const Floats level = lanes.load(levels + channel);
      const Floats slope = lanes.load(slopes + channel);
      for (int64_t i = first; i < end; i += step) {
        const Floats centred = hn::Sub(lanes.load(in + i), map.mean);
        Floats value = lanes.load(given + i);
        if (rectifies) value = unless_below(map.of_centred(centred), value);
        lanes.store(hn::Mul(map.scale, hn::NegMulAdd(slope, centred, hn::Sub(value, level))), out + i);
      }
    };
    sweep_blocks(result, [&](int64_t) HWY_ATTR { return visit; });
  });
}

}  // namespace
}  // namespace candor::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops {

HWY_EXPORT(apply);
HWY_EXPORT(narrow);
HWY_EXPORT(sum_shifted);
HWY_EXPORT(sum_gradient);
HWY_EXPORT(pass_back);

Tensor ChannelSums::totals() const {
  Tensor result = at::empty({std::ssize(first)}, at::kFloat);
  std::ranges::copy(first, result.data_ptr<float>());
  return result;
}

void apply_affine(const Tensor& input, const ChannelAffine& affine, const Tensor& residual, bool rectifies,
                  const Tensor& output) {
  HWY_DYNAMIC_DISPATCH(apply)(input, affine, residual, rectifies, output);
}

void round_to_bf16(const float* values, int64_t count, at::BFloat16* rounded) {
  HWY_DYNAMIC_DISPATCH(narrow)(values, count, rounded);
}

ChannelSums shifted_sums(const Tensor& input, const float* shift) {
  return HWY_DYNAMIC_DISPATCH(sum_shifted)(input, shift);
}

ChannelSums gradient_sums(const PassedGradient& source) { return HWY_DYNAMIC_DISPATCH(sum_gradient)(source); }

Tensor affine_input_gradient(const PassedGradient& source, const float* level, const float* slope) {
  Tensor result = at::empty_like(source.input);
  HWY_DYNAMIC_DISPATCH(pass_back)(source, level, slope, result);
  return result;
}

}  // namespace candor::ops
#endif
