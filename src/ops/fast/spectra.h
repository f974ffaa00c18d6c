#pragma once

#include "ops/fast/work.h"

namespace candor::ops::fast {

// Gives the transforms a square patch of a feature map as whole SIMD vectors, with zeros outside the map. Channels that
// do not fill whole vectors are copied through a buffer. Each thread needs its own instance.
class Squares {
 public:
  // `map` is fp32 or bf16, and channels-last. A square's pixels are `gap` apart. The next square usually lies `advance`
  // of them to the right, and is prefetched from there.
  Squares(const Tensor& map, const Extent& extent, int64_t side, int64_t gap, int64_t advance);

  static Squares of_input(const Problem& problem, const Tensor& map) {
    return {map, problem.input, kSide, problem.dilation, problem.tile_side()};
  }
  static Squares of_output(const Problem& problem, const Tensor& map) {
    return {map, problem.output, problem.tile_side(), problem.dilation, problem.tile_side()};
  }

  // Selects the square and the channels for the calls below.
  void move_to(const Corner& corner, Span channels);

  const Square& read(int64_t frame);
  // Values written to the returned square reach the feature map at the next commit().
  const Square& write(int64_t frame);
  void commit(int64_t frame);

 private:
  void prefetch_next(int64_t frame) const;
  [[nodiscard]] float* buffer_of(int64_t pixel) { return buffer_.data() + (pixel * pitch_); }
  [[nodiscard]] std::byte* place_of(int64_t pixel, int64_t frame) const {
    return values_ + offsets_[pixel] + (frame * frame_bytes_);
  }

  std::byte* values_;
  int64_t value_bytes_;
  Extent extent_;
  int64_t frame_bytes_;
  int64_t side_;
  int64_t gap_;
  int64_t advance_;
  int64_t vector_;
  int64_t pitch_;
  std::vector<float> buffer_;  // one slot for each pixel, and one that stays zero
  int64_t chosen_bytes_ = 0;   // the bytes of the selected channels in one pixel
  bool is_direct_ = false;
  std::array<int64_t, kPoints> offsets_{};  // byte offsets in frame 0; negative outside the map
  Square square_;
};

// The Winograd transform of a range of input tiles, as [point][tile][frame][channel]. The inputs of one tile and output
// frame are therefore contiguous. An index into them is called a depth: tap * channels + channel.
class InputSpectra {
 public:
  // With `zeroes_padding`, the padding frames before and after the input are stored too, as zeros.
  InputSpectra(const Problem& problem, int64_t most_tiles, bool zeroes_padding);

  [[nodiscard]] int64_t floats() const { return (kPoints * point_stride) + (2 * kLineFloats); }
  // Transforms `tiles`, and stores them in `memory` from tile index `place` on.
  void fill(const Tiling& tiling, Squares& input, Span tiles, int64_t place, float* memory) const;

  [[nodiscard]] int64_t offset(int64_t point, int64_t output_frame, int64_t depth) const {
    return (point * point_stride) + ((problem_.first_frame(output_frame) - frames_.begin) * problem_.input.channels) +
           depth;
  }

  int64_t tile_stride;
  int64_t point_stride;

 private:
  const Problem& problem_;
  Span frames_;
  bool zeroes_padding_;
};

inline Span depths_of(const Problem& problem, Span taps) {
  return {taps.begin * problem.input.channels, taps.end * problem.input.channels};
}

// Calls `visit(tap, channels)` for each tap's part of `depths`.
template <class Visit>
void for_each_tap(const Problem& problem, Span depths, const Visit& visit) {
  const int64_t channels = problem.input.channels;
  for (int64_t tap = depths.begin / channels; tap * channels < depths.end; ++tap)
    visit(tap, Span{depths.begin - (tap * channels), depths.end - (tap * channels)}.within({0, channels}));
}

// Whether the transformed input is smaller than the transformed weights. The smaller one is stored whole. The other is
// computed in pieces, and each piece is used while it is in the cache.
bool keeps_input_whole(const Problem& problem, const Tiling& tiling);

// Returns how many tiles are processed together when the transformed weights are stored whole.
int64_t tiles_at_once(const Problem& problem, int64_t rows);

}  // namespace candor::ops::fast
