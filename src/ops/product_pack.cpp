// Packing is bound by memory, so it makes do with the 128-bit vectors that every processor has.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "ops/product_tile.h"

namespace candor::ops {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kSide = 4;
constexpr int64_t kFloatsAhead = 64;
constexpr hn::Full128<float> kFloats;
constexpr hn::Full128<uint32_t> kWords;
constexpr hn::Full128<uint64_t> kPairs;
using Words = hn::Vec<decltype(kWords)>;

// Four lines, at each of four depths.
struct Block {
  Words a, b, c, d;
};

HWY_INLINE Block load_block(const float* values, int64_t stride) {
  const auto load = [&](int64_t i) { return hn::BitCast(kWords, hn::LoadU(kFloats, values + (i * stride))); };
  return {load(0), load(1), load(2), load(3)};
}

HWY_INLINE Block transposed(const Block& block) {
  const auto low_ab = hn::BitCast(kPairs, hn::InterleaveLower(kWords, block.a, block.b));
  const auto low_cd = hn::BitCast(kPairs, hn::InterleaveLower(kWords, block.c, block.d));
  const auto high_ab = hn::BitCast(kPairs, hn::InterleaveUpper(kWords, block.a, block.b));
  const auto high_cd = hn::BitCast(kPairs, hn::InterleaveUpper(kWords, block.c, block.d));
  return {hn::BitCast(kWords, hn::InterleaveLower(kPairs, low_ab, low_cd)),
          hn::BitCast(kWords, hn::InterleaveUpper(kPairs, low_ab, low_cd)),
          hn::BitCast(kWords, hn::InterleaveLower(kPairs, high_ab, high_cd)),
          hn::BitCast(kWords, hn::InterleaveUpper(kPairs, high_ab, high_cd))};
}

Block edge_block(const Lines& lines, int64_t line, int64_t depth) {
  std::array<float, kSide * kSide> padded{};
  for (int64_t k = 0; k < std::min(kSide, lines.depth - depth); ++k) {
    for (int64_t i = 0; i < std::min(kSide, lines.count - line); ++i)
      padded[(k * kSide) + i] = lines.values[((line + i) * lines.line_stride) + ((depth + k) * lines.depth_stride)];
  }
  return load_block(padded.data(), kSide);
}

// Each is rounded to the nearest bf16, and a tie away from zero.
HWY_INLINE Words bf16_pair(Words first, Words second) {
  const Words half = hn::Set(kWords, 0x8000);
  return hn::OrAnd(hn::ShiftRight<16>(hn::Add(first, half)), hn::Add(second, half), hn::Set(kWords, 0xFFFF0000));
}

template <bool kInBf16>
HWY_INLINE void store_block(const Block& block, int64_t width, uint32_t* words) {
  if constexpr (kInBf16) {
    hn::StoreU(bf16_pair(block.a, block.b), kWords, words);
    hn::StoreU(bf16_pair(block.c, block.d), kWords, words + width);
  } else {
    hn::StoreU(block.a, kWords, words);
    hn::StoreU(block.b, kWords, words + width);
    hn::StoreU(block.c, kWords, words + (2 * width));
    hn::StoreU(block.d, kWords, words + (3 * width));
  }
}

// Four depths of the panel that starts at line `first`. kAlong: the depth runs along memory.
template <bool kInBf16, bool kAlong>
HWY_INLINE void pack_strip(const Lines& lines, int64_t first, int64_t depth, int64_t width, uint32_t* words) {
  if (first + width > lines.count || depth + kSide > lines.depth) {
    for (int64_t i = 0; i < width; i += kSide)
      store_block<kInBf16>(edge_block(lines, first + i, depth), width, words + i);
    return;
  }
  const int64_t stride = kAlong ? lines.line_stride : lines.depth_stride;
  const float* source = lines.values + (first * lines.line_stride) + (depth * lines.depth_stride);
  for (int64_t i = 0; i < width; i += kSide, source += kAlong ? kSide * stride : kSide) {
    // A cache line holds four blocks' worth, so each block asks ahead for one of its four rows.
    const int64_t row = (kAlong ? depth : first + i) / kSide % kSide;
    hwy::Prefetch(source + (row * stride) + (kAlong ? kFloatsAhead : kSide * stride));
    const Block block = load_block(source, stride);
    store_block<kInBf16>(kAlong ? transposed(block) : block, width, words + i);
  }
}

template <bool kInBf16>
void pack(const Lines lines, int64_t width, uint32_t* panels) {
  const int64_t line_words = packed_words(lines.depth, kInBf16);
  const auto place = [&](int64_t first, int64_t depth) {
    return panels + (first * line_words) + ((kInBf16 ? depth / 2 : depth) * width);
  };
  if (lines.depth_stride == 1) {
    for (int64_t first = 0; first < lines.count; first += width) {
      for (int64_t depth = 0; depth < lines.depth; depth += kSide)
        pack_strip<kInBf16, true>(lines, first, depth, width, place(first, depth));
    }
    return;
  }
  for (int64_t depth = 0; depth < lines.depth; depth += kSide) {
    for (int64_t first = 0; first < lines.count; first += width)
      pack_strip<kInBf16, false>(lines, first, depth, width, place(first, depth));
  }
}

}  // namespace

Lines Lines::part(int64_t first, int64_t most, int64_t first_depth, int64_t most_depth) const {
  return {values + (first * line_stride) + (first_depth * depth_stride), std::min(most, count - first),
          std::min(most_depth, depth - first_depth), line_stride, depth_stride};
}

int64_t packed_words(int64_t depth, bool in_bf16) { return (depth + kSide - 1) / kSide * (in_bf16 ? 2 : kSide); }

void pack_panels(const Lines& lines, int64_t width, bool in_bf16, uint32_t* panels) {
  (in_bf16 ? pack<true> : pack<false>)(lines, width, panels);
}

}  // namespace candor::ops
