#pragma once

#include "ops/fast/tiling.h"

namespace candor::ops::fast {

// Gives the transforms a square patch of a feature map. Outside the map it reads zeros, and drops what is written. An
// instance either reads or writes, and each thread needs its own.
class Squares {
 public:
  // `map` is fp32 or bf16, and channels-last. A square's pixels are `gap` apart. The next square usually lies `advance`
  // of them to the right.
  Squares(const Tensor& map, const Extent& extent, int64_t side, int64_t gap, int64_t advance);

  static Squares of_input(const Problem& problem, const Tensor& map);
  static Squares of_output(const Problem& problem, const Tensor& map) {
    return {map, problem.output, problem.tile_side(), problem.dilation, problem.tile_side()};
  }

  [[nodiscard]] int64_t side() const { return side_; }

  // Selects the square and the channels for the calls below. For an input, `corner` is that of the output's tile.
  void move_to(Corner corner, Span channels);

  const Square& at(int64_t frame);
  // Prefetches the next square, whose rows are too many and too short for the hardware prefetcher.
  void prefetch_next(int64_t frame) const;

 private:
  std::byte* values_;
  int64_t value_bytes_;
  Extent extent_;
  int64_t frame_bytes_;
  int64_t side_;
  int64_t gap_;
  int64_t advance_;
  int64_t top_padding_ = 0;
  int64_t left_padding_ = 0;
  std::vector<float> outside_;
  std::array<int64_t, kPoints> offsets_{};  // of each pixel from the first, in bytes
  int64_t first_ = 0;                       // the offset of the first pixel in frame 0
  int64_t chosen_bytes_ = 0;                // the bytes of the selected channels in one pixel
  uint64_t outside_pixels_ = 0;             // a bit for each
  Square square_;
};

// Whether the transformed input is smaller than the transformed weights. The smaller one is stored whole. The other is
// computed in pieces, and each piece is used while it is in the cache.
bool keeps_input_whole(const Problem& problem, const Tiling& tiling);

}  // namespace candor::ops::fast
