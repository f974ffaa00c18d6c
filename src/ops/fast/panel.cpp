#include "ops/fast/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/fast/panel.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace candor::ops::fast::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int kVectors = kLanes == 1 ? 4 : 2;

// The loops over rows and vectors are unrolled, so that each sum has a register. Returns the next address to prefetch.
template <int kRows>
HWY_INLINE const float* multiply_rows(const PanelProduct& product, int64_t row, const float* ahead) {
  Floats sums[kRows * kVectors];
  float* const out = product.sums + (row * product.sums_row);
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i] = hn::Zero(kFloats);
    if (i % kVectors * kLanes % kLineFloats == 0)
      hwy::Prefetch(out + (i / kVectors * product.sums_row) + (i % kVectors * kLanes));
  }
  const int64_t left_row = product.left_row;
  const int64_t left_step = product.left_step;
  const int64_t right_step = product.right_step;
  const float* const ahead_end = product.ahead + product.ahead_floats;
  for (int64_t run = 0; run < product.runs; ++run) {
    const float* left = product.left + (row * left_row) + (run * product.left_run);
    const float* right = product.right + (run * product.right_run);
    const auto step = [&] {
      Floats columns[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) columns[v] = hn::LoadU(kFloats, right + (v * kLanes));
#pragma GCC unroll 24
      for (int i = 0; i < kRows * kVectors; ++i)
        sums[i] = hn::MulAdd(hn::Set(kFloats, left[i / kVectors * left_row]), columns[i % kVectors], sums[i]);
      left += left_step;
      right += right_step;
    };
    int64_t steps = product.steps;
    for (; steps >= 2 && ahead < ahead_end; steps -= 2, ahead += kLineFloats) {
      __builtin_prefetch(ahead, 0, 2);
      step();
      step();
    }
#pragma GCC unroll 2
    for (; steps > 0; --steps) step();
  }
  const int64_t sums_row = product.sums_row;
  const bool adds = product.adds;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* const place = out + (i / kVectors * sums_row) + (i % kVectors * kLanes);
    hn::StoreU(adds ? hn::Add(sums[i], hn::LoadU(kFloats, place)) : sums[i], kFloats, place);
  }
  return ahead;
}

template <int kMostRows>
HWY_NOINLINE const float* multiply_up_to(const PanelProduct& product, int64_t row, int64_t rows, const float* ahead) {
  if constexpr (kMostRows > 1) {
    if (rows < kMostRows) return multiply_up_to<kMostRows - 1>(product, row, rows, ahead);
  }
  return multiply_rows<kMostRows>(product, row, ahead);
}

// The rows are split into even groups, since a last group of one or two rows would leave the FMA units idle.
void multiply(const PanelProduct& product) {
  const float* ahead = product.ahead;
  for (int64_t row = 0, groups = parts_in(product.rows, kPanelRows); groups > 0; --groups) {
    const int64_t lack = (groups * kPanelRows) - (product.rows - row);
    const int64_t rows = lack == 0 ? kPanelRows : kPanelRows - (lack / groups);
    ahead = multiply_up_to<kPanelRows>(product, row, rows, ahead);
    row += rows;
  }
}

int64_t width() { return kVectors * kLanes; }

}  // namespace
}  // namespace candor::ops::fast::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops::fast {

HWY_EXPORT(multiply);
HWY_EXPORT(width);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(width)(); }

void multiply_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(multiply)(product); }

}  // namespace candor::ops::fast
#endif
