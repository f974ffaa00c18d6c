#include "ops/fast/row_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/fast/row_loops.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::fast::HWY_NAMESPACE {
namespace {

using namespace ops::HWY_NAMESPACE::simd;

constexpr int kTapsAtOnce = 9;
constexpr int64_t kRowsAhead = 8;

HWY_INLINE void gather_pair(const std::byte* first, const std::byte* second, const Stretch& stretch, float* line) {
  const auto* const low = reinterpret_cast<const uint16_t*>(first + stretch.offset);
  const auto* const high = reinterpret_cast<const uint16_t*>(second != nullptr ? second + stretch.offset : first);
  for (int64_t i = 0; i < stretch.count; i += 2 * kLanes) {
    const int64_t left = stretch.count - i;
    const bool is_whole = left >= 2 * kLanes && second != nullptr;
    const auto a = is_whole ? hn::LoadU(kHalves, low + i) : hn::LoadN(kHalves, low + i, left);
    const auto b = is_whole ? hn::LoadU(kHalves, high + i) : hn::LoadN(kHalves, high + i, second != nullptr ? left : 0);
    Whole::store(hn::BitCast(kFloats, hn::InterleaveWholeLower(kHalves, a, b)), line + i);
    if (left > kLanes) Whole::store(hn::BitCast(kFloats, hn::InterleaveWholeUpper(kHalves, a, b)), line + i + kLanes);
  }
}

void gather(const MapRows& given, std::span<const Stretch> stretches, float* words, int64_t pitch) {
  const MapRows rows = given;  // a copy, which the stores cannot alias
  const int64_t step = rows.is_bf16 ? 2 : 1;
  const Stretch last = stretches.back();
  for (int64_t row = 0; row < rows.count; row += step, words += pitch) {
    for (int64_t ahead = row + kRowsAhead; ahead < std::min(row + kRowsAhead + step, rows.count); ++ahead) {
      for (int64_t byte = 0; byte < last.count * kWordBytes / step; byte += kLineFloats * kWordBytes)
        hwy::Prefetch(rows.first + rows.offsets[ahead] + last.offset + byte);
    }
    const std::byte* const first = rows.first + rows.offsets[row];
    const std::byte* const second = row + 1 < rows.count ? rows.first + rows.offsets[row + 1] : nullptr;
    float* line = words;
    for (const Stretch stretch : stretches) {
      if (rows.is_bf16) {
        gather_pair(first, second, stretch, line);
      } else {
        for_each_vector(stretch.count, [&](auto lanes, int64_t i) HWY_ATTR {
          Whole::store(lanes.load(reinterpret_cast<const float*>(first + stretch.offset) + i), line + i);
        });
      }
      line += stretch.count;
    }
  }
}

template <class T>
HWY_FLATTEN void convolve_rows(const MapRows& source, std::span<const Run> taps, int64_t channels, const float* weights,
                               const MapRows& target) {
  for (int64_t row = 0; row < source.count; row += kDepthwiseRows) {
    const std::byte* firsts[kDepthwiseRows];
#pragma GCC unroll 8
    for (int r = 0; r < kDepthwiseRows; ++r)
      firsts[r] = source.first + source.offsets[std::min(row + r, source.count - 1)];
    for_each_vector(channels, [&](auto lanes, int64_t channel) HWY_ATTR {
      Floats sums[kDepthwiseRows];
#pragma GCC unroll 8
      for (Floats& sum : sums) sum = all(0);
      for (const Run& tap : taps) {
        const Floats weight = lanes.load(weights + (tap.tap * channels) + channel);
        const int64_t at = tap.offset + (channel * int64_t{sizeof(T)});
#pragma GCC unroll 8
        for (int r = 0; r < kDepthwiseRows; ++r)
          sums[r] = hn::MulAdd(lanes.load(reinterpret_cast<const T*>(firsts[r] + at)), weight, sums[r]);
      }
#pragma GCC unroll 8
      for (int r = 0; r < kDepthwiseRows; ++r) {
        if (row + r < target.count)
          lanes.store(sums[r], reinterpret_cast<T*>(target.first + target.offsets[row + r]) + channel);
      }
    });
  }
}

template <class T>
HWY_FLATTEN void sum_rows(const MapRows& source, std::span<const Run> taps, int64_t channels, const MapRows& gradient,
                          float* totals) {
  for_each_vector(channels, [&](auto lanes, int64_t channel) HWY_ATTR {
    for (size_t first = 0; first < taps.size(); first += kTapsAtOnce) {
      const std::byte* firsts[kTapsAtOnce];
      Floats sums[kTapsAtOnce];
#pragma GCC unroll 9
      for (int t = 0; t < kTapsAtOnce; ++t) {
        firsts[t] = source.first + taps[std::min(first + t, taps.size() - 1)].offset + (channel * sizeof(T));
        sums[t] = all(0);
      }
      for (int64_t row = 0; row < source.count; ++row) {
        const Floats given = lanes.load(reinterpret_cast<const T*>(gradient.first + gradient.offsets[row]) + channel);
        const int64_t at = source.offsets[row];
#pragma GCC unroll 9
        for (int t = 0; t < kTapsAtOnce; ++t)
          sums[t] = hn::MulAdd(lanes.load(reinterpret_cast<const T*>(firsts[t] + at)), given, sums[t]);
      }
#pragma GCC unroll 9
      for (int t = 0; t < kTapsAtOnce; ++t) {
        if (first + t >= taps.size()) break;
        float* const total = totals + (taps[first + t].tap * channels) + channel;
        lanes.store(hn::Add(lanes.load(total), sums[t]), total);
      }
    }
  });
}

void convolve(const MapRows& source, std::span<const Run> taps, int64_t channels, const float* weights,
              const MapRows& target) {
  (source.is_bf16 ? convolve_rows<Bf16> : convolve_rows<float>)(source, taps, channels, weights, target);
}

void sum(const MapRows& source, std::span<const Run> taps, int64_t channels, const MapRows& gradient, float* sums) {
  (source.is_bf16 ? sum_rows<Bf16> : sum_rows<float>)(source, taps, channels, gradient, sums);
}

}  // namespace
}  // namespace candor::ops::fast::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops::fast {

HWY_EXPORT(gather);
HWY_EXPORT(convolve);
HWY_EXPORT(sum);

void gather_words(const MapRows& rows, std::span<const Stretch> stretches, float* words, int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(gather)(rows, stretches, words, pitch);
}

void depthwise_rows(const MapRows& source, std::span<const Run> taps, int64_t channels, const float* weights,
                    const MapRows& target) {
  HWY_DYNAMIC_DISPATCH(convolve)(source, taps, channels, weights, target);
}

void depthwise_sums(const MapRows& source, std::span<const Run> taps, int64_t channels, const MapRows& gradient,
                    float* sums) {
  HWY_DYNAMIC_DISPATCH(sum)(source, taps, channels, gradient, sums);
}

}  // namespace candor::ops::fast
#endif
