#include "ops/fast/squares.h"

#include <bit>

namespace candor::ops::fast {

Squares::Squares(const Tensor& map, const Extent& extent, int64_t side, int64_t gap, int64_t advance)
    : values_(static_cast<std::byte*>(map.data_ptr())),
      value_bytes_(map.element_size()),
      extent_(extent),
      frame_bytes_(extent.height * extent.width * extent.channels * value_bytes_),
      side_(side),
      gap_(gap),
      advance_(advance),
      outside_(extent.channels),
      square_{.is_bf16 = map.scalar_type() == at::kBFloat16} {
  for (int64_t pixel = 0; pixel < side * side; ++pixel)
    offsets_[pixel] = ((pixel / side * extent.width) + (pixel % side)) * gap * extent.channels * value_bytes_;
}

Squares Squares::of_input(const Problem& problem, const Tensor& map) {
  Squares squares(map, problem.input, kSide, problem.dilation, problem.tile_side());
  squares.top_padding_ = problem.top_padding;
  squares.left_padding_ = problem.left_padding;
  return squares;
}

void Squares::move_to(Corner corner, Span channels) {
  corner.y -= top_padding_;
  corner.x -= left_padding_;
  chosen_bytes_ = channels.size() * value_bytes_;
  first_ = (corner.sample * extent_.frames * frame_bytes_) +
           (((((corner.y * extent_.width) + corner.x) * extent_.channels) + channels.begin) * value_bytes_);
  outside_pixels_ = 0;
  const int64_t reach = (side_ - 1) * gap_;
  if (corner.y >= 0 && corner.x >= 0 && corner.y + reach < extent_.height && corner.x + reach < extent_.width) return;
  const auto is_outside = [&](int64_t first, int64_t i, int64_t length) {
    return first + (i * gap_) < 0 || first + (i * gap_) >= length;
  };
  uint64_t of_row = 0;
  for (int64_t x = 0; x < side_; ++x) of_row |= uint64_t{is_outside(corner.x, x, extent_.width)} << x;
  for (int64_t y = 0; y < side_; ++y)
    outside_pixels_ |= (is_outside(corner.y, y, extent_.height) ? (uint64_t{1} << side_) - 1 : of_row) << (y * side_);
}

void Squares::prefetch_next(int64_t frame) const {
  const int64_t pixel_bytes = extent_.channels * value_bytes_;
  // Adjacent pixels are prefetched as one run, unless other channels or pixels lie between them.
  const bool is_one_run = gap_ == 1 && chosen_bytes_ == pixel_bytes;
  const int64_t run_bytes = is_one_run ? advance_ * pixel_bytes : chosen_bytes_;
  const uintptr_t next =
      std::bit_cast<uintptr_t>(values_) + first_ + (frame * frame_bytes_) + (side_ * gap_ * pixel_bytes);
  for (int64_t row = 0; row < side_ * side_; row += side_) {
    for (int64_t pixel = row; pixel < row + (is_one_run ? 1 : advance_); ++pixel) {
      for (int64_t byte = 0; byte < run_bytes; byte += kLineFloats * kWordBytes)
        __builtin_prefetch(std::bit_cast<const void*>(next + offsets_[pixel] + byte), 0, 2);
    }
  }
  asm volatile("");  // GCC would otherwise drop calls to this function, as having no effect
}

const Square& Squares::at(int64_t frame) {
  // The addresses of pixels outside the map are computed too, so this is arithmetic on integers.
  const uintptr_t first = std::bit_cast<uintptr_t>(values_) + first_ + (frame * frame_bytes_);
#pragma omp simd
  for (int64_t pixel = 0; pixel < kPoints; ++pixel)
    square_.pixels[pixel] = std::bit_cast<void*>(first + offsets_[pixel]);
  for (uint64_t rest = outside_pixels_; rest != 0; rest &= rest - 1)
    square_.pixels[std::countr_zero(rest)] = outside_.data();
  return square_;
}

bool keeps_input_whole(const Problem& problem, const Tiling& tiling) {
  return tiling.count() * problem.input.frames < problem.live_taps().size() * problem.output.channels;
}

}  // namespace candor::ops::fast
