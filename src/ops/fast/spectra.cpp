#include "ops/fast/spectra.h"

namespace candor::ops::fast {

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
