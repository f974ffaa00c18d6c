#pragma once

#include "ops/fast/tiling.h"
#include "ops/tensor.h"

namespace candor::ops::fast {

// Shows the transforms a square of a map's pixels as whole vectors, with zeros beyond the map's edges.
// Where the map does not have them so, they pass through a buffer. One for each thread.
class Squares {
 public:
  // `map` is fp32 or bf16, with its channels last. A square's pixels are `gap` apart, and the next square mostly lies
  // `advance` of them to the right.
  Squares(const Tensor& map, const Extent& extent, int64_t side, int64_t gap, int64_t advance);

  static Squares of_input(const Problem& problem, const Tensor& map) {
    return {map, problem.input, kSide, problem.dilation, problem.tile_side()};
  }
  static Squares of_output(const Problem& problem, const Tensor& map) {
    return {map, problem.output, problem.tile_side(), problem.dilation, problem.tile_side()};
  }

  // Chooses the square for the calls below.
  void move_to(const Corner& corner, Span channels);

  const Square& read(int64_t frame);
  // What is put there reaches the map at the next commit().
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
  std::vector<float> buffer_;  // a place for each pixel, and one that stays zero
  int64_t chosen_bytes_ = 0;   // of each pixel
  bool is_direct_ = false;
  std::array<int64_t, kPoints> offsets_{};  // in bytes, in frame 0; negative beyond the edges
  Square square_;
};

}  // namespace candor::ops::fast
