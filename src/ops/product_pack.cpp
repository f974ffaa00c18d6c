#include <algorithm>

#include "ops/product_tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/product_pack.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace candor::ops::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kWordsOfPass = 8;

// `Tag` is a vector of floats whose length divides the panels' width.
template <class Tag, bool kInBf16>
class Packer {
 public:
  Packer(const Lines& lines, int64_t width, uint32_t* panels)
      : lines_(lines),
        width_(width),
        panels_(panels),
        line_words_(packed_words(lines.depth, kInBf16)),
        padded_count_((lines.count + width - 1) / width * width) {}

  HWY_NOINLINE void pack() const {
    const Packer self = *this;  // a copy, which the stores cannot alias
    lines_.depth_stride == 1 ? self.pack_along_memory() : self.pack_across_memory();
  }

 private:
  static constexpr Tag kFloats{};
  static constexpr hn::RebindToUnsigned<Tag> kWords{};
  static constexpr hn::Repartition<hwy::bfloat16_t, Tag> kHalves{};
  static constexpr int kSide = hn::MaxLanes(kFloats);
  static constexpr int64_t kWordDepths = kInBf16 ? 2 : 1;
  using Floats = hn::Vec<Tag>;
  using Words = hn::Vec<decltype(kWords)>;

  static HWY_INLINE Floats load(const float* values, int64_t count) {
    return count >= kSide ? hn::LoadU(kFloats, values) : hn::LoadN(kFloats, values, std::max<int64_t>(count, 0));
  }

  // Returns the words of one line, of which `count` depths are left.
  static HWY_INLINE Words along(const float* values, int64_t count) {
    if constexpr (!kInBf16) return hn::BitCast(kWords, load(values, count));
    return hn::BitCast(kWords, hn::OrderedDemote2To(kHalves, load(values, count), load(values + kSide, count - kSide)));
  }

  static HWY_INLINE Words paired(Floats first, Floats second) {
    const hn::RebindToUnsigned<decltype(kHalves)> bits;
    const auto both = hn::BitCast(bits, hn::OrderedDemote2To(kHalves, first, second));
    return hn::BitCast(kWords, hn::InterleaveWholeLower(bits, both, hn::ConcatUpperUpper(bits, both, both)));
  }

  static HWY_INLINE void transpose(Words (&square)[kSide]) {
#pragma GCC unroll 4
    for (int round = 1; round < kSide; round *= 2) {
      Words mixed[kSide];
#pragma GCC unroll 8
      for (int i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = hn::InterleaveWholeLower(kWords, square[i], square[i + (kSide / 2)]);
        mixed[(2 * i) + 1] = hn::InterleaveWholeUpper(kWords, square[i], square[i + (kSide / 2)]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) square[i] = mixed[i];
    }
  }

  // Returns the address of a line's first word.
  [[nodiscard]] HWY_INLINE uint32_t* place(int64_t line) const {
    const int64_t within = line % width_;
    return panels_ + ((line - within) * line_words_) + within;
  }

  HWY_INLINE void pack_along_memory() const {
    const int64_t stride = lines_.line_stride;
    for (int64_t line = 0; line < padded_count_; line += kSide) {
      uint32_t* const words = place(line);
      for (int64_t word = 0; word < line_words_; word += kSide) {
        const float* source = lines_.values + (line * stride) + (word * kWordDepths);
        const int64_t left = lines_.depth - (word * kWordDepths);
        Words square[kSide];
#pragma GCC unroll 16
        for (int i = 0; i < kSide; ++i, source += stride) {
          hwy::Prefetch(source + (kSide * stride));
          square[i] = line + i < lines_.count ? along(source, left) : hn::Zero(kWords);
        }
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < kSide; ++i) {
          if (word + i < line_words_) hn::StoreU(square[i], kWords, words + ((word + i) * width_));
        }
      }
    }
  }

  // Each pass reads a few rows of memory from end to end, and prefetches those of the next pass.
  HWY_INLINE void pack_across_memory() const {
    const int64_t stride = lines_.depth_stride;
    for (int64_t start = 0; start < line_words_; start += kWordsOfPass) {
      for (int64_t first = 0; first < padded_count_; first += width_) {
        for (int64_t word = start; word < std::min(start + kWordsOfPass, line_words_); ++word) {
          uint32_t* const words = panels_ + (first * line_words_) + (word * width_);
          for (int64_t i = 0; i < width_; i += kSide) {
            const auto at = [&](int64_t depth) HWY_ATTR {
              const float* const source = lines_.values + (depth * stride) + first + i;
              hwy::Prefetch(source + (kWordsOfPass * kWordDepths * stride));
              return depth < lines_.depth ? load(source, lines_.count - first - i) : hn::Zero(kFloats);
            };
            hn::StoreU(kInBf16 ? paired(at(2 * word), at((2 * word) + 1)) : hn::BitCast(kWords, at(word)), kWords,
                       words + i);
          }
        }
      }
    }
  }

  Lines lines_;
  int64_t width_;
  uint32_t* panels_;
  int64_t line_words_;
  int64_t padded_count_;
};

template <class Tag>
void pack_by(const Lines& lines, int64_t width, bool in_bf16, uint32_t* panels) {
  in_bf16 ? Packer<Tag, true>(lines, width, panels).pack() : Packer<Tag, false>(lines, width, panels).pack();
}

void pack(const Lines& lines, int64_t width, bool in_bf16, uint32_t* panels) {
  using Widest = hn::ScalableTag<float>;
  (width % hn::MaxLanes(Widest()) == 0 ? pack_by<Widest> : pack_by<hn::Full128<float>>)(lines, width, in_bf16, panels);
}

}  // namespace
}  // namespace candor::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops {

HWY_EXPORT(pack);

Lines Lines::part(int64_t first, int64_t most, int64_t first_depth, int64_t most_depth) const {
  return {values + (first * line_stride) + (first_depth * depth_stride), std::min(most, count - first),
          std::min(most_depth, depth - first_depth), line_stride, depth_stride};
}

int64_t packed_words(int64_t depth, bool in_bf16) { return (depth + 3) / 4 * (in_bf16 ? 2 : 4); }

void pack_panels(const Lines& lines, int64_t width, bool in_bf16, uint32_t* panels) {
  HWY_DYNAMIC_DISPATCH(pack)(lines, width, in_bf16, panels);
}

}  // namespace candor::ops
#endif
