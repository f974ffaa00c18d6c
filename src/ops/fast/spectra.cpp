#include "ops/fast/spectra.h"

#include <cmath>

#include "ops/fast/quantise.h"
#include "ops/product_tile.h"

namespace candor::ops::fast {
namespace {

constexpr int64_t kBlockWords = 192;
// The input's norms are exact, but the weights' are only bounded, at about three times their size. With this share of
// the range, both are rounded equally finely.
constexpr float kMostInputNorm = 26'500;
constexpr int64_t kDepthsAtOnce = 4;

int64_t most_terms(const Problem& problem) { return problem.in_int16 ? 2 * kBlockWords : kBlockWords; }

}  // namespace

std::vector<Terms> blocks_of_terms(const Problem& problem) {
  const int64_t channels = problem.input.channels;
  const int64_t segment = rounded_up(parts_in(channels, parts_in(channels, most_terms(problem))), 2 * kLineFloats);
  std::vector<Terms> blocks;
  for (const Span taps : pieces_of(problem.live_taps(), std::max<int64_t>(most_terms(problem) / channels, 1), 1)) {
    for (int64_t first = 0; first < channels; first += segment)
      blocks.push_back({taps, {first, std::min(first + segment, channels)}});
  }
  return blocks;
}

InputSpectra::InputSpectra(const Problem& problem, int64_t most_tiles)
    : problem_(problem),
      frame_floats_(rounded_up(problem.input.channels, kLineFloats)),
      scale_floats_(most_tiles * kScalesOfTile),
      buffer_stride_(odd_lines(problem.input.frames * frame_floats_)) {
  // The last vector of a frame may spill into the next frame, which is written later, but not into the next tile.
  const int64_t frame_words = problem.words_in(problem.input.channels);
  const int64_t spill = frame_words % kLineFloats != 0 ? kLineFloats : 0;
  tile_stride = odd_lines((problem.input.frames * frame_words) + spill);
  point_stride = odd_lines(most_tiles * tile_stride);
  const std::vector<Terms> blocks = blocks_of_terms(problem);
  int64_t most_taps = 1;
  for (const Terms& terms : blocks) most_taps = std::max(most_taps, terms.taps.size());
  segment_ = blocks.front().channels.size();
  most_norm_ = kMostInputNorm / std::sqrt(static_cast<float>(most_taps));
}

void InputSpectra::fill(const Tiling& tiling, Squares& input, Span tiles, int64_t place, float* buffer,
                        float* memory) const {
  float* scales = memory + scales_offset() + (place * kScalesOfTile);
  memory += place * tile_stride;
  const auto& [frames, height, width, channels] = problem_.input;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, memory += tile_stride, scales += kScalesOfTile) {
    input.move_to(tiling[tile], {0, channels});
    for (int64_t frame = 0; frame < frames; ++frame) {
      input.prefetch_next(frame);
      spread(input.at(frame), channels,
             problem_.in_int16 ? Points{buffer + (frame * frame_floats_), buffer_stride_}
                               : Points{memory + (frame * channels), point_stride});
    }
    if (!problem_.in_int16) continue;
    quantise_tile({{buffer, buffer_stride_}, frames, frame_floats_, channels, segment_, most_norm_},
                  {memory, point_stride}, scales);
  }
}

WeightSpectra::WeightSpectra(const Problem& problem, Span some_outputs, Terms some_terms)
    : outputs(some_outputs),
      terms(some_terms),
      depths(terms.depths(problem)),
      width(rounded_up(outputs.size(), processor().lanes)),
      point_stride(odd_lines(width * depths.size())) {}

int64_t WeightSpectra::buffer_floats(const Problem& problem) {
  const int64_t width = processor().panel_width;
  return (problem.side * problem.side * odd_lines((most_terms(problem) + kDepthsAtOnce) * width)) +
         (kPoints * odd_lines(2 * width)) + width;
}

void WeightSpectra::fill(const Problem& problem, const Filter& filter, float* buffer) const {
  const int64_t pixels = problem.side * problem.side;
  const int64_t channels = terms.channels.size();
  const int64_t pixel_stride = odd_lines(((terms.taps.size() * channels) + kDepthsAtOnce) * width);
  for (int64_t tap = terms.taps.begin; tap < terms.taps.end; ++tap) {
    Lines lines{filter.first + (tap * filter.time_stride) + (outputs.begin * filter.output_stride) +
                    (terms.channels.begin * filter.input_stride),
                outputs.size(), channels, filter.output_stride, filter.input_stride};
    float* const packed = buffer + ((tap - terms.taps.begin) * channels * width);
    for (int64_t pixel = 0; pixel < pixels; ++pixel, lines.values += filter.pixel_stride)
      pack_panels(lines, width, false, reinterpret_cast<uint32_t*>(packed + (pixel * pixel_stride)));
  }
  Square square;
  const auto square_of = [&](int64_t term) -> const Square& {
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      square.pixels[pixel] = buffer + (pixel * pixel_stride) + (term * width);
    return square;
  };
  if (!problem.in_int16) return evaluate(problem.side, square_of(0), depths.size() * width, {memory, point_stride});

  const Points pair{buffer + (pixels * pixel_stride), odd_lines(2 * width)};
  const Energies energies{scales(), pair.first + (kPoints * pair.stride)};
  std::fill_n(energies.totals, width, 0.0F);
  std::fill_n(energies.peaks, width, 0.0F);
  for (int64_t term = 0; term < terms.taps.size() * channels; ++term)
    add_energies(square_of(term), pixels, width, energies);
  energies_to_scales(energies, width, kMostNormProduct / kMostInputNorm);
  const Gains& gains = gains_of(problem.side);
  Points words{memory, point_stride};
  for (int64_t tap = 0; tap < terms.taps.size(); ++tap) {
    for (int64_t channel = 0; channel < channels; channel += 2, words.first += width) {
      const bool is_pair = channel + 1 < channels;
      evaluate(problem.side, square_of((tap * channels) + channel), is_pair ? 2 * width : width, pair);
      quantise_pairs(pair, is_pair ? pair.first + width : nullptr, width, energies.peaks, gains, words);
    }
  }
}

}  // namespace candor::ops::fast
