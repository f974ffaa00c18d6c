#include "ops/fast/panel.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/fast/panel.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::fast::HWY_NAMESPACE {
namespace {

using namespace ops::HWY_NAMESPACE::simd;

constexpr int kMostVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int kFewerRows = 4;
constexpr int64_t kLineBytes = 64;
constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;

// Integer sums are kept in vectors of their own type, or the compiler would copy them at each step.
template <Word kWord>
using Sum = std::conditional_t<kWord == Word::Int16Pair, hn::Vec<decltype(kIntegers)>, Floats>;

template <Word kWord>
HWY_INLINE Sum<kWord> multiply_add(Words left, Words right, Sum<kWord> sum) {
  if constexpr (kWord == Word::Float) {
    return hn::MulAdd(hn::BitCast(kFloats, left), hn::BitCast(kFloats, right), sum);
  } else {
    constexpr bool kIsBf16 = kWord == Word::Bf16Pair;
    const hn::Repartition<std::conditional_t<kIsBf16, Bf16, int16_t>, decltype(kFloats)> pairs;
    const hn::DFromV<Sum<kWord>> sums;
    if constexpr (kIsBf16 ? HWY_NATIVE_DOT_BF16 : HWY_ARCH_X86) {
      Sum<kWord> unused = hn::Zero(sums);
      sum = hn::ReorderWidenMulAccumulate(sums, hn::BitCast(pairs, left), hn::BitCast(pairs, right), sum, unused);
    } else {
      sum = hn::Add(sum, hn::WidenMulPairwiseAdd(sums, hn::BitCast(pairs, left), hn::BitCast(pairs, right)));
    }
#if HWY_ARCH_X86
    asm volatile("" : "+v"(sum.raw));  // GCC would do all the products first, and spill the sums
#endif
    return sum;
  }
}

struct Prefetcher {
  const char* next;
  int64_t step;
};

HWY_INLINE char* sums_of(const PanelProduct& product, int64_t row) {
  return static_cast<char*>(product.sums) +
         (product.sums_offsets != nullptr ? product.sums_offsets[row] : row * product.sums_row);
}

template <int kRows, int kVectors>
HWY_INLINE void store_scaled(const PanelProduct& product, int64_t row, int64_t rows,
                             const Sum<Word::Int16Pair> (&sums)[kRows * kVectors]) {
  Floats scales[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v)
    scales[v] = hn::Mul(Whole::load(product.column_scales + (v * kLanes)), all(product.scale));
  const bool adds = product.adds;
  const int64_t sums_row = product.sums_row;
  const int64_t scale_stride = product.row_scale_stride;
  const float* row_scale = product.row_scales + (row * scale_stride);
  char* place = static_cast<char*>(product.sums) + (row * sums_row);
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r, place += sums_row, row_scale += scale_stride) {
    if (r >= rows) break;
    const Floats of_row = all(*row_scale);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      float* const out = reinterpret_cast<float*>(place) + (v * kLanes);
      const Floats scaled = hn::Mul(hn::ConvertTo(kFloats, sums[(r * kVectors) + v]), scales[v]);
      Whole::store(adds ? hn::MulAdd(scaled, of_row, Whole::load(out)) : hn::Mul(scaled, of_row), out);
    }
  }
}

template <int kRows, int kVectors, class T, bool kAdds>
HWY_INLINE void store_sums(const PanelProduct& product, int64_t row, int64_t rows,
                           const Floats (&sums)[kRows * kVectors]) {
  const Partial last{static_cast<size_t>(product.columns - ((kVectors - 1) * kLanes))};
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    if (r >= rows) break;
    T* const place = reinterpret_cast<T*>(sums_of(product, row + r));
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Floats sum = sums[(r * kVectors) + v];
      T* const out = place + (v * kLanes);
      if (v + 1 < kVectors || last.count == kLanes) {
        Whole::store(kAdds ? hn::Add(sum, Whole::load(out)) : sum, out);
      } else {
        last.store(kAdds ? hn::Add(sum, last.load(out)) : sum, out);
      }
    }
  }
}

template <Word kWord, int kRows, int kVectors>
HWY_INLINE void start_sums(const PanelProduct& product, Sum<kWord> (&sums)[kRows * kVectors]) {
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    Sum<kWord> first = hn::Zero(hn::DFromV<Sum<kWord>>());
    if constexpr (kWord != Word::Int16Pair) {
      if (product.bias != nullptr)
        first = hn::LoadN(kFloats, product.bias + (v * kLanes), product.columns - v * kLanes);
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) sums[(r * kVectors) + v] = first;
  }
}

// Only a direct convolution has tables of offsets.
template <Word kWord>
constexpr bool kHasTables = kWord != Word::Int16Pair;

// Finds the rows of the left operand, and prefetches their sums.
template <Word kWord, int kRows, int kVectors>
HWY_INLINE void locate_rows(const PanelProduct& product, int64_t row, int64_t rows, const char* (&lefts)[kRows]) {
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const int64_t index = row + std::min<int64_t>(r, rows - 1);
    lefts[r] =
        static_cast<const char*>(product.left) +
        (kHasTables<kWord> && product.row_offsets != nullptr ? product.row_offsets[index] : index * product.left_row);
    const char* const place =
        kHasTables<kWord> ? sums_of(product, index) : static_cast<char*>(product.sums) + (index * product.sums_row);
    const bool is_narrow = kWord == Word::Bf16Pair && product.stores_bf16;
#pragma GCC unroll 4
    for (int64_t byte = 0; byte < kVectors * kLanes * kWordBytes; byte += kLineBytes)
      hwy::Prefetch(place + (is_narrow ? byte / 2 : byte));
  }
}

// The loops over rows and vectors are unrolled, so that each sum has a register. With fewer `rows` than kRows, the last
// is computed repeatedly.
template <Word kWord, int kRows, int kVectors>
HWY_NOINLINE void multiply_rows(const PanelProduct& product, int64_t row, int64_t rows, Prefetcher& prefetcher) {
  Sum<kWord> sums[kRows * kVectors];
  start_sums<kWord, kRows, kVectors>(product, sums);
  const char* lefts[kRows];
  locate_rows<kWord, kRows, kVectors>(product, row, rows, lefts);
  const int64_t left_step = product.left_step;
  const int64_t right_step = product.right_step;
  const int64_t ahead_step = prefetcher.step;
  const char* ahead = prefetcher.next;
  for (int64_t run = 0; run < product.runs; ++run) {
    int64_t at =
        kHasTables<kWord> && product.run_offsets != nullptr ? product.run_offsets[run] : run * product.left_run;
    const char* right = static_cast<const char*>(product.right) + (run * product.right_run);
    const int64_t end = at + (product.steps * left_step);
    for (; at != end; at += left_step, right += right_step, ahead += ahead_step) {
      __builtin_prefetch(ahead, 0, 2);
      Words columns[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        columns[v] = hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(right) + (v * kLanes));
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        uint32_t word = 0;
        hwy::CopyBytes<kWordBytes>(lefts[r] + at, &word);
        const Words left = hn::Set(kWords, word);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[(r * kVectors) + v] = multiply_add<kWord>(left, columns[v], sums[(r * kVectors) + v]);
      }
    }
  }
  prefetcher.next = ahead;
  if constexpr (kWord == Word::Int16Pair) {
    store_scaled<kRows, kVectors>(product, row, rows, sums);
  } else if (kWord == Word::Bf16Pair && product.stores_bf16) {
    store_sums<kRows, kVectors, Bf16, false>(product, row, rows, sums);
  } else if (product.adds) {
    store_sums<kRows, kVectors, float, true>(product, row, rows, sums);
  } else {
    store_sums<kRows, kVectors, float, false>(product, row, rows, sums);
  }
}

template <Word kWord, int kVectors>
void multiply_up_to(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return multiply_up_to<kWord, kVectors - 1>(product);
  }
  Prefetcher prefetcher{static_cast<const char*>(product.right), 0};
  if (const int64_t steps = parts_in(product.rows, kPanelRows) * product.runs * product.steps;
      product.ahead.bytes > 0 && steps > 0)
    prefetcher = {static_cast<const char*>(product.ahead.first),
                  std::min(parts_in(product.ahead.bytes, steps), kLineBytes)};
  for (int64_t row = 0; row < product.rows;) {
    const int64_t left = product.rows - row;
    const bool takes_fewer = left <= kFewerRows || (left > kPanelRows && left <= 2 * kFewerRows);
    const int64_t rows = std::min<int64_t>(left, takes_fewer ? kFewerRows : kPanelRows);
    (takes_fewer ? multiply_rows<kWord, kFewerRows, kVectors>
                 : multiply_rows<kWord, kPanelRows, kVectors>)(product, row, rows, prefetcher);
    row += rows;
  }
}

void multiply(const PanelProduct& product) {
  if (product.word == Word::Float) return multiply_up_to<Word::Float, kMostVectors>(product);
  if (product.word == Word::Bf16Pair) return multiply_up_to<Word::Bf16Pair, kMostVectors>(product);
  multiply_up_to<Word::Int16Pair, kMostVectors>(product);
}

// AVX2 multiplies integers on more units than floats, and VNNI does two products in each lane.
Processor describe() {
  return {kLanes, kMostVectors * kLanes, HWY_NATIVE_DOT_BF16 != 0, HWY_TARGET == HWY_AVX2 || HWY_TARGET <= HWY_AVX3_DL};
}

}  // namespace
}  // namespace candor::ops::fast::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops::fast {

HWY_EXPORT(multiply);
HWY_EXPORT(describe);

Processor processor() { return HWY_DYNAMIC_DISPATCH(describe)(); }

void multiply_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(multiply)(product); }

}  // namespace candor::ops::fast
#endif
