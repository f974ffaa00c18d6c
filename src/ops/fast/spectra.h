#pragma once

#include "ops/fast/squares.h"
#include "ops/fast/winograd.h"

// The two operands of a Winograd convolution's products, after their transforms. The products sum over time taps and
// input channels. An index into those terms is called a depth, and counts words: tap * words of a frame + word.
namespace candor::ops::fast {

// The terms that one product sums: some whole taps, or a segment of the channels of one tap.
struct Terms {
  Span taps;
  Span channels;

  [[nodiscard]] Span depths(const Problem& problem) const {
    const int64_t frame = problem.words_in(problem.input.channels);
    return {(taps.begin * frame) + problem.words_in(channels.begin),
            ((taps.end - 1) * frame) + problem.words_in(channels.end)};
  }
};

// Splits all the terms into blocks whose weights fit the L1 cache.
std::vector<Terms> blocks_of_terms(const Problem& problem);

// The transform of a range of input tiles, as [point][tile][frame][channel]. The terms of one tile and output frame are
// therefore contiguous. In int16, the scales follow, as [tile][point].
class InputSpectra {
 public:
  InputSpectra(const Problem& problem, int64_t most_tiles);

  [[nodiscard]] int64_t floats() const { return scales_offset() + scale_floats_; }
  [[nodiscard]] int64_t buffer_floats() const { return problem_.in_int16 ? kPoints * buffer_stride_ : 0; }
  // Transforms `tiles`, and stores them in `memory` from tile index `place` on.
  void fill(const Tiling& tiling, Squares& input, Span tiles, int64_t place, float* buffer, float* memory) const;

  [[nodiscard]] int64_t offset(int64_t output_frame, int64_t depth) const {
    return (problem_.first_frame(output_frame) * problem_.words_in(problem_.input.channels)) + depth;
  }
  [[nodiscard]] int64_t scales_offset() const { return kPoints * point_stride; }

  int64_t tile_stride;
  int64_t point_stride;

 private:
  const Problem& problem_;
  int64_t frame_floats_;
  int64_t scale_floats_;
  int64_t buffer_stride_;
  int64_t segment_;
  float most_norm_;
};

// The transform of one panel of the weights, as [point][depth][column]. In int16, the columns' scales follow.
struct WeightSpectra {
  WeightSpectra(const Problem& problem, Span some_outputs, Terms some_terms);

  [[nodiscard]] int64_t floats() const { return (kPoints * point_stride) + odd_lines(width); }
  [[nodiscard]] float* scales() const { return memory + (kPoints * point_stride); }
  static int64_t buffer_floats(const Problem& problem);
  void fill(const Problem& problem, const Filter& filter, float* buffer) const;

  Span outputs;
  Terms terms;
  Span depths;
  int64_t width;
  int64_t point_stride;
  float* memory = nullptr;
};

}  // namespace candor::ops::fast
