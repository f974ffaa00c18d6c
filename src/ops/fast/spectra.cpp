#include "ops/fast/spectra.h"

#include <cstring>

namespace candor::ops::fast {

Squares::Squares(const Tensor& map, const Extent& extent, int64_t side, int64_t gap, int64_t advance)
    : values_(static_cast<std::byte*>(map.data_ptr())),
      value_bytes_(map.element_size()),
      extent_(extent),
      frame_bytes_(extent.height * extent.width * extent.channels * value_bytes_),
      side_(side),
      gap_(gap),
      advance_(advance),
      vector_(panel_width() / 2),
      pitch_(odd_lines(extent.channels)),
      buffer_((kPoints + 1) * pitch_),
      square_{.is_bf16 = map.scalar_type() == at::kBFloat16} {}

void Squares::move_to(const Corner& corner, Span channels) {
  chosen_bytes_ = channels.size() * value_bytes_;
  is_direct_ = (channels.size() & (vector_ - 1)) == 0;
  const int64_t first = (corner.sample * extent_.frames * frame_bytes_) + (channels.begin * value_bytes_);
  const int64_t pixel_bytes = extent_.channels * value_bytes_;
  const auto [side, gap, height, width] = std::tuple(side_, gap_, extent_.height, extent_.width);
  int64_t* offset = offsets_.data();
  for (int64_t y = corner.y; y < corner.y + (side * gap); y += gap) {
    for (int64_t x = corner.x; x < corner.x + (side * gap); x += gap) {
      const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
      *offset++ = is_inside ? first + (((y * width) + x) * pixel_bytes) : -1;
    }
  }
}

// Prefetches the next square, whose rows are too many and too short for the hardware prefetcher. It must be inlined:
// GCC would otherwise drop the call as having no effect.
[[gnu::always_inline]] inline void Squares::prefetch_next(int64_t frame) const {
  const int64_t ahead = advance_ * gap_ * extent_.channels * value_bytes_;
  for (int64_t row_end = side_; row_end <= side_ * side_; row_end += side_) {
    for (int64_t pixel = row_end - advance_; pixel < row_end; ++pixel) {
      if (offsets_[pixel] < 0) continue;
      const std::byte* const next = place_of(pixel, frame) + ahead;
      for (int64_t byte = 0; byte < chosen_bytes_; byte += kLineFloats * sizeof(float))
        __builtin_prefetch(next + byte, 0, 2);
    }
  }
}

const Square& Squares::read(int64_t frame) {
  prefetch_next(frame);
  for (int64_t pixel = 0; pixel < side_ * side_; ++pixel) {
    if (offsets_[pixel] < 0) {
      square_.pixels[pixel] = buffer_of(kPoints);
    } else if (is_direct_) {
      square_.pixels[pixel] = place_of(pixel, frame);
    } else {
      square_.pixels[pixel] = std::memcpy(buffer_of(pixel), place_of(pixel, frame), chosen_bytes_);
    }
  }
  return square_;
}

const Square& Squares::write(int64_t frame) {
  prefetch_next(frame);
  for (int64_t pixel = 0; pixel < side_ * side_; ++pixel) {
    const bool is_in_place = is_direct_ && offsets_[pixel] >= 0;
    square_.pixels[pixel] = is_in_place ? static_cast<void*>(place_of(pixel, frame)) : buffer_of(pixel);
  }
  return square_;
}

void Squares::commit(int64_t frame) {
  for (int64_t pixel = 0; !is_direct_ && pixel < side_ * side_; ++pixel) {
    if (offsets_[pixel] >= 0) std::memcpy(place_of(pixel, frame), buffer_of(pixel), chosen_bytes_);
  }
}

InputSpectra::InputSpectra(const Problem& problem, int64_t most_tiles, bool zeroes_padding)
    : problem_(problem), frames_{0, problem.input.frames}, zeroes_padding_(zeroes_padding) {
  if (zeroes_padding) {
    frames_ = {std::min<int64_t>(0, problem.first_frame(0)),
               std::max(problem.input.frames, problem.first_frame(problem.output.frames - 1) + problem.time_taps)};
  }
  // The last vector of a frame may spill into the next frame, which is written later, but not into the next tile.
  const int64_t spill = problem.input.channels % (panel_width() / 2) == 0 ? 0 : panel_width() / 2;
  tile_stride = odd_lines((frames_.size() * problem.input.channels) + spill);
  point_stride = odd_lines(most_tiles * tile_stride);
}

void InputSpectra::fill(const Tiling& tiling, Squares& input, Span tiles, int64_t place, float* memory) const {
  const int64_t channels = problem_.input.channels;
  const Span filled = {-frames_.begin * channels, (problem_.input.frames - frames_.begin) * channels};
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const Corner corner = tiling[tile];
    input.move_to({corner.sample, corner.y - problem_.top_padding, corner.x - problem_.left_padding}, {0, channels});
    float* const line = memory + ((place + tile - tiles.begin) * tile_stride);
    for (int64_t frame = 0; frame < problem_.input.frames; ++frame)
      spread(input.read(frame), channels, {line + filled.begin + (frame * channels), point_stride});
    for (int64_t point = 0; zeroes_padding_ && point < kPoints; ++point) {
      std::fill_n(line + (point * point_stride), filled.begin, 0.0F);
      std::fill_n(line + (point * point_stride) + filled.end, tile_stride - filled.end, 0.0F);
    }
  }
}

bool keeps_input_whole(const Problem& problem, const Tiling& tiling) {
  return tiling.count() * problem.input.frames < problem.live_taps().size() * problem.output.channels;
}

int64_t tiles_at_once(const Problem& problem, int64_t rows) {
  return rounded_up(parts_in(rows, problem.output.frames), kPanelRows);
}

}  // namespace candor::ops::fast
