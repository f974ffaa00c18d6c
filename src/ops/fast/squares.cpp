#include "ops/fast/squares.h"

#include "ops/pixel_loops.h"

namespace candor::ops::fast {
namespace {

template <class From, class To>
void convert(const From* from, int64_t count, To* to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) pixels::store(pixels::load(from[i]), to[i]);
}

}  // namespace

Squares::Squares(const Tensor& map, const Extent& extent, int64_t side, int64_t gap)
    : values_(map.data_ptr()),
      is_bf16_(map.scalar_type() == at::kBFloat16),
      extent_(extent),
      frame_size_(extent.height * extent.width * extent.channels),
      side_(side),
      gap_(gap),
      vector_(panel_width() / 2),
      pitch_(odd_lines(extent.channels)),
      buffer_((kPoints + 1) * pitch_) {}

void Squares::move_to(const Corner& corner, Span channels) {
  count_ = channels.size();
  is_direct_ = !is_bf16_ && count_ % vector_ == 0;
  const int64_t first = (corner.sample * extent_.frames * frame_size_) + channels.begin;
  for (int64_t row = 0, pixel = 0; row < side_; ++row) {
    const int64_t y = corner.y + (row * gap_);
    for (int64_t x = corner.x; x < corner.x + (side_ * gap_); x += gap_) {
      const bool is_inside = y >= 0 && y < extent_.height && x >= 0 && x < extent_.width;
      offsets_[pixel++] = is_inside ? first + (((y * extent_.width) + x) * extent_.channels) : -1;
    }
  }
}

const Square<const float>& Squares::read(int64_t frame) {
  for (int64_t pixel = 0; pixel < side_ * side_; ++pixel) {
    const int64_t offset = offsets_[pixel] + (frame * frame_size_);
    if (offsets_[pixel] < 0) {
      sources_[pixel] = buffer_of(kPoints);
    } else if (is_direct_) {
      sources_[pixel] = static_cast<const float*>(values_) + offset;
    } else {
      sources_[pixel] = buffer_of(pixel);
      is_bf16_ ? convert(static_cast<const uint16_t*>(values_) + offset, count_, buffer_of(pixel))
               : convert(static_cast<const float*>(values_) + offset, count_, buffer_of(pixel));
    }
  }
  return sources_;
}

const Square<float>& Squares::write(int64_t frame) {
  for (int64_t pixel = 0; pixel < side_ * side_; ++pixel) {
    targets_[pixel] = is_direct_ && offsets_[pixel] >= 0
                          ? static_cast<float*>(values_) + offsets_[pixel] + (frame * frame_size_)
                          : buffer_of(pixel);
  }
  return targets_;
}

void Squares::commit(int64_t frame) {
  for (int64_t pixel = 0; !is_direct_ && pixel < side_ * side_; ++pixel) {
    if (offsets_[pixel] < 0) continue;
    const int64_t offset = offsets_[pixel] + (frame * frame_size_);
    is_bf16_ ? convert(buffer_of(pixel), count_, static_cast<uint16_t*>(values_) + offset)
             : convert(buffer_of(pixel), count_, static_cast<float*>(values_) + offset);
  }
}

void Squares::prefetch(int64_t frame) const {
  const int64_t bytes = is_bf16_ ? 2 : 4;
  for (int64_t pixel = 0; pixel < side_ * side_; ++pixel) {
    if (offsets_[pixel] < 0) continue;
    const char* first = static_cast<const char*>(values_) + ((offsets_[pixel] + (frame * frame_size_)) * bytes);
    for (int64_t byte = 0; byte < count_ * bytes; byte += 64) __builtin_prefetch(first + byte, 0, 2);
  }
}

}  // namespace candor::ops::fast
