#pragma once

#include "ops/fast/squares.h"
#include "ops/fast/work.h"

namespace candor::ops::fast {

// The transformed input of a run of tiles, as [point][tile][frame][channel]. So all that the window sees of a tile at
// one output frame is one line of memory, whose places are called depths: tap * channels + channel.
class InputSpectra {
 public:
  // With `zeroes_padding`, the frames before and after the input may be read too.
  InputSpectra(const Problem& problem, int64_t most_tiles, bool zeroes_padding);

  [[nodiscard]] int64_t floats() const { return (kPoints * point_stride) + (2 * kLineFloats); }
  // Transforms `tiles`, of which the first becomes number `place` in `memory`.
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

// Whether the transformed input is smaller than the transformed weights. The smaller is kept whole, and the other is
// made piece by piece, and used while it is in the cache.
bool keeps_input_whole(const Problem& problem, const Tiling& tiling);

// The tiles that are worked on together where the weights are kept whole.
int64_t tiles_at_once(const Problem& problem, int64_t rows);

}  // namespace candor::ops::fast
