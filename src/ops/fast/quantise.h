#pragma once

#include "ops/fast/transforms.h"

// Rounds Winograd's transformed values to 16-bit integers. Each line of a matrix product, which is a row on the left or
// a column on the right, has its own scale. It keeps the line's norm below a limit, and the two limits multiply to less
// than 2^31. By the Cauchy-Schwarz inequality no sum can then overflow.
//
// A line with a value that is not finite, or whose square is not, gets a scale that is not finite, and so do its sums.
// Values below 1e-18 lose precision.
namespace candor::ops::fast {

constexpr float kMostNormProduct = 2.1e9F;  // leaves room for the rounding

// Lines whose terms are a tile's channels. The values are fp32, as [point][frame][channel], padded with zeros to whole
// vectors. A segment is a range of channels of one frame, and no segment's norm will exceed `most_norm`.
struct TileLines {
  Points values;
  int64_t frames = 0;
  int64_t frame_stride = 0;
  int64_t channels = 0;
  int64_t segment = 0;
  float most_norm = 0;
};

constexpr int64_t kScalesOfTile = 48;  // one for each point, in whole vectors

// Writes each point's frames one after the other, as pairs of channels. It may write up to a vector beyond them.
void quantise_tile(const TileLines& lines, Points words, float* scales);

// Lines whose terms are squares, with one line for each channel and point. A point is a weighted sum of a square's
// pixels, so the sum of the pixels' squares, called the energy, bounds its norm before anything is transformed.
struct Energies {
  float* totals = nullptr;  // over all the squares
  float* peaks = nullptr;   // of any one square
};

void add_energies(const Square& square, int64_t pixels, int64_t count, Energies energies);
// Replaces the totals by the channels' scales, and the peaks by their inverses. A point's scale is its channel's times
// its gain.
void energies_to_scales(Energies energies, int64_t count, float most_norm);
// Writes words that hold a value of `first` and one of `second`. Without `second`, the other value is zero.
void quantise_pairs(Points first, const float* second, int64_t count, const float* inverse_scales, const Gains& gains,
                    Points words);

}  // namespace candor::ops::fast
