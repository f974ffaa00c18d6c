// Packing is memory-bound, so it uses only the 128-bit vectors that every processor has.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "ops/product_tile.h"

namespace candor::ops {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kSide = 4;
constexpr int64_t kRowsOfPass = 8;
constexpr hn::Full128<float> kFloats;
constexpr hn::Full128<uint32_t> kWords;
constexpr hn::Full128<uint64_t> kPairs;
using Words = hn::Vec<decltype(kWords)>;

// A 4x4 block: four lines at four depths.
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

// Packs two values into each word as bf16. It rounds to nearest, with ties away from zero.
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

// Each pass reads a few rows of memory from end to end, and prefetches those of the next pass. A cache line spans four
// blocks, so each block prefetches only one of its four rows.
template <bool kInBf16>
class Packer {
 public:
  Packer(const Lines& lines, int64_t width, uint32_t* panels)
      : lines_(lines),
        width_(width),
        panels_(panels),
        line_words_(packed_words(lines.depth, kInBf16)),
        whole_lines_(lines.count / kSide * kSide),
        whole_depth_(lines.depth / kSide * kSide) {}

  void pack() const {
    if (lines_.depth_stride == 1) {
      pack_along_memory();
    } else {
      pack_across_memory();
    }
    for (int64_t line = 0; line < (lines_.count + width_ - 1) / width_ * width_; line += kSide) {
      for (int64_t depth = line < whole_lines_ ? whole_depth_ : 0; depth < lines_.depth; depth += kSide) {
        const Block block = line < lines_.count ? edge_block(lines_, line, depth) : Block{};
        store_block<kInBf16>(block, width_, place(line - (line % width_), depth) + (line % width_));
      }
    }
  }

 private:
  // Returns the address of `depth` in the panel that starts at line `first`.
  [[nodiscard]] HWY_INLINE uint32_t* place(int64_t first, int64_t depth) const {
    return panels_ + (first * line_words_) + ((depth >> (kInBf16 ? 1 : 0)) * width_);
  }

  void pack_along_memory() const {
    const Packer self = *this;  // a copy, which the stores cannot alias
    const int64_t stride = lines_.line_stride;
    for (int64_t line = 0; line < whole_lines_; line += kSide) {
      const float* source = lines_.values + (line * stride);
      const int64_t within = line % width_;
      for (int64_t depth = 0; depth < self.whole_depth_; depth += kSide) {
        hwy::Prefetch(source + ((kSide + ((depth >> 2) & 3)) * stride) + depth);
        store_block<kInBf16>(transposed(load_block(source + depth, stride)), self.width_,
                             self.place(line - within, depth) + within);
      }
    }
  }

  void pack_across_memory() const {
    const int64_t stride = lines_.depth_stride;
    const int64_t width = width_;
    for (int64_t start = 0; start < whole_depth_; start += kRowsOfPass) {
      for (int64_t first = 0; first < whole_lines_; first += width) {
        const int64_t count = std::min(width, whole_lines_ - first);
        for (int64_t depth = start; depth < std::min(start + kRowsOfPass, whole_depth_); depth += kSide) {
          const float* source = lines_.values + (depth * stride) + first;
          uint32_t* const words = place(first, depth);
          for (int64_t i = 0; i < count; i += kSide) {
            hwy::Prefetch(source + ((kRowsOfPass + (((first + i) >> 2) & 3)) * stride) + i);
            store_block<kInBf16>(load_block(source + i, stride), width, words + i);
          }
        }
      }
    }
  }

  Lines lines_;
  int64_t width_;
  uint32_t* panels_;
  int64_t line_words_;
  int64_t whole_lines_;
  int64_t whole_depth_;
};

}  // namespace

Lines Lines::part(int64_t first, int64_t most, int64_t first_depth, int64_t most_depth) const {
  return {values + (first * line_stride) + (first_depth * depth_stride), std::min(most, count - first),
          std::min(most_depth, depth - first_depth), line_stride, depth_stride};
}

int64_t packed_words(int64_t depth, bool in_bf16) { return (depth + kSide - 1) / kSide * (in_bf16 ? 2 : kSide); }

void pack_panels(const Lines& lines, int64_t width, bool in_bf16, uint32_t* panels) {
  if (in_bf16) {
    Packer<true>(lines, width, panels).pack();
  } else {
    Packer<false>(lines, width, panels).pack();
  }
}

}  // namespace candor::ops
