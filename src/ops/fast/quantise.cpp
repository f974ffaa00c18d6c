#include "ops/fast/quantise.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/fast/quantise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::fast::HWY_NAMESPACE {
namespace {

using namespace ops::HWY_NAMESPACE::simd;

constexpr float kLargestValue = 32'700;
constexpr float kLeastEnergy = 1e-36F;
// Adding this to a small float leaves its nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr int64_t kPointVectors = (kPoints + kLanes - 1) / kLanes;

HWY_INLINE hn::Vec<decltype(kHalves)> rounded(Floats value, Floats factor) {
  return hn::BitCast(kHalves, hn::MulAdd(value, factor, all(kRounder)));
}

// The maximum of values that are not negative. A NaN counts as the largest.
HWY_INLINE Floats larger(Floats a, Floats b) {
  return hn::BitCast(kFloats, hn::Max(hn::BitCast(kWords, a), hn::BitCast(kWords, b)));
}

// Returns a vector whose lane i is the sum of the lanes of vectors[i], for the first kCount of them.
template <int kCount, int kWidth = kLanes>
HWY_INLINE Floats lane_sums(const Floats* vectors) {
  if constexpr (kCount <= 0) {
    return all(0);
  } else if constexpr (kWidth == 1) {
    return vectors[0];
  } else {
    const Floats low = lane_sums<std::min(kCount, kWidth / 2), kWidth / 2>(vectors);
    const Floats high = lane_sums<kCount - (kWidth / 2), kWidth / 2>(vectors + (kWidth / 2));
    return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
}

HWY_INLINE void raise_energies(const float* values, int64_t stride, int64_t count, Floats* largest) {
  Floats squares[kPoints];
  for (int64_t point = 0; point < kPoints; point += kSide) {
    Floats sums[kSide];
#pragma GCC unroll 6
    for (Floats& sum : sums) sum = all(0);
    for (const float* at = values + (point * stride); at < values + (point * stride) + count; at += kLanes) {
#pragma GCC unroll 6
      for (int i = 0; i < kSide; ++i)
        sums[i] = hn::MulAdd(Whole::load(at + (i * stride)), Whole::load(at + (i * stride)), sums[i]);
    }
#pragma GCC unroll 6
    for (int i = 0; i < kSide; ++i) squares[point + i] = sums[i];
  }
  constexpr int64_t kLast = kPointVectors - 1;
  for (int64_t i = 0; i < kLast; ++i) largest[i] = larger(largest[i], lane_sums<kLanes>(squares + (i * kLanes)));
  largest[kLast] = larger(largest[kLast], lane_sums<kPoints - (kLast * kLanes)>(squares + (kLast * kLanes)));
}

void round_tile(const TileLines& given, Points words, float* scales) {
  const TileLines lines = given;  // a copy, which the stores cannot alias
  Floats largest[kPointVectors];
  for (Floats& energy : largest) energy = all(kLeastEnergy);
  for (int64_t frame = 0; frame < lines.frames; ++frame) {
    for (int64_t first = 0; first < lines.channels; first += lines.segment) {
      raise_energies(lines.values.first + (frame * lines.frame_stride) + first, lines.values.stride,
                     std::min(lines.segment, lines.channels - first), largest);
    }
  }
  float factors[kPointVectors * kLanes];
  for (int64_t i = 0; i < kPointVectors; ++i) {
    const Floats scale = hn::Mul(hn::Sqrt(largest[i]), all(1 / std::min(lines.most_norm, kLargestValue)));
    Whole::store(scale, scales + (i * kLanes));
    Whole::store(hn::Div(all(1), scale), factors + (i * kLanes));
  }
  const int64_t frame_words = (lines.channels + 1) / 2;
  for (int64_t frame = 0; frame < lines.frames; ++frame) {
    for (int64_t channel = 0; channel < lines.channels; channel += 2 * kLanes) {
      const float* values = lines.values.first + (frame * lines.frame_stride) + channel;
      float* out = words.first + (frame * frame_words) + (channel / 2);
      const int64_t next = channel + kLanes < lines.channels ? kLanes : 0;
#pragma GCC unroll 4
      for (int64_t point = 0; point < kPoints; ++point, values += lines.values.stride, out += words.stride) {
        const Floats factor = all(factors[point]);
        const auto low = rounded(Whole::load(values), factor);
        const auto high = rounded(Whole::load(values + next), factor);
        Whole::store(hn::BitCast(kFloats, hn::ConcatEven(kHalves, high, low)), out);
      }
    }
  }
}

void sum_energies(const Square& square, int64_t pixels, int64_t count, Energies energies) {
  with_element(square.is_bf16, [&]<class T>(T) HWY_ATTR {
    for_each_vector(count, [&](auto lanes, int64_t channel) HWY_ATTR {
      const auto plus_square = [&](int64_t pixel, Floats sum) HWY_ATTR {
        const Floats value = lanes.load(static_cast<const T*>(square.pixels[pixel]) + channel);
        return hn::MulAdd(value, value, sum);
      };
      Floats a = all(0);
      Floats b = a;
      Floats c = a;
      Floats d = a;
      int64_t pixel = 0;
      for (; pixel + 4 <= pixels; pixel += 4) {
        a = plus_square(pixel, a);
        b = plus_square(pixel + 1, b);
        c = plus_square(pixel + 2, c);
        d = plus_square(pixel + 3, d);
      }
      for (; pixel < pixels; ++pixel) a = plus_square(pixel, a);
      const Floats energy = hn::Add(hn::Add(a, b), hn::Add(c, d));
      Whole::store(hn::Add(energy, Whole::load(energies.totals + channel)), energies.totals + channel);
      Whole::store(larger(energy, Whole::load(energies.peaks + channel)), energies.peaks + channel);
    });
  });
}

void find_scales(Energies energies, int64_t count, float most_norm) {
  for (int64_t channel = 0; channel < count; channel += kLanes) {
    const auto bound = [&](const float* energy, float limit) HWY_ATTR {
      return hn::Mul(hn::Sqrt(larger(Whole::load(energy + channel), all(kLeastEnergy))), all(1 / limit));
    };
    const Floats scale = larger(bound(energies.totals, most_norm), bound(energies.peaks, kLargestValue));
    Whole::store(scale, energies.totals + channel);
    Whole::store(hn::Div(all(1), scale), energies.peaks + channel);
  }
}

void round_pairs(Points first, const float* second, int64_t count, const float* inverse_scales, const Gains& gains,
                 Points words) {
  const Words kept = hn::Set(kWords, second != nullptr ? 0xFFFF0000 : 0);
  const int64_t apart = second != nullptr ? second - first.first : 0;
  for (int64_t channel = 0; channel < count; channel += kLanes) {
    const Floats inverse = Whole::load(inverse_scales + channel);
    const float* values = first.first + channel;
    float* out = words.first + channel;
#pragma GCC unroll 4
    for (int64_t point = 0; point < kPoints; ++point, values += first.stride, out += words.stride) {
      const Floats factor = hn::Mul(inverse, all(gains.inverses[point]));
      const auto low = rounded(Whole::load(values), factor);
      const Words high = hn::ShiftLeft<16>(hn::BitCast(kWords, rounded(Whole::load(values + apart), factor)));
      Whole::store(hn::BitCast(kFloats, hn::OddEven(hn::BitCast(kHalves, hn::And(high, kept)), low)), out);
    }
  }
}

}  // namespace
}  // namespace candor::ops::fast::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops::fast {

HWY_EXPORT(round_tile);
HWY_EXPORT(sum_energies);
HWY_EXPORT(find_scales);
HWY_EXPORT(round_pairs);

void quantise_tile(const TileLines& lines, Points words, float* scales) {
  HWY_DYNAMIC_DISPATCH(round_tile)(lines, words, scales);
}

void add_energies(const Square& square, int64_t pixels, int64_t count, Energies energies) {
  HWY_DYNAMIC_DISPATCH(sum_energies)(square, pixels, count, energies);
}

void energies_to_scales(Energies energies, int64_t count, float most_norm) {
  HWY_DYNAMIC_DISPATCH(find_scales)(energies, count, most_norm);
}

void quantise_pairs(Points first, const float* second, int64_t count, const float* inverse_scales, const Gains& gains,
                    Points words) {
  HWY_DYNAMIC_DISPATCH(round_pairs)(first, second, count, inverse_scales, gains, words);
}

}  // namespace candor::ops::fast
#endif
