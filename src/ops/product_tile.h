#pragma once

#include <cstdint>

// The two inner parts of a matrix product: packing, and the sums of one tile.
//
// Both factors are cut into panels of a few lines: rows of the left one, columns of the right one. A panel is laid
// out as [depth][line], in words of 32 bits. A word is one fp32 value, or two bf16 neighbours along the depth.
namespace candor::ops {

// An fp32 matrix as lines along the summed axis. One of the two strides is 1.
struct Lines {
  const float* values = nullptr;
  int64_t count = 0;
  int64_t depth = 0;
  int64_t line_stride = 0;
  int64_t depth_stride = 0;

  // Cut short at the matrix's edges.
  [[nodiscard]] Lines part(int64_t first, int64_t most, int64_t first_depth, int64_t most_depth) const;
};

// In one line of a panel.
int64_t packed_words(int64_t depth, bool in_bf16);
// Writes whole panels, one after the other, padded with zeros. `width` is a multiple of 4.
void pack_panels(const Lines& lines, int64_t width, bool in_bf16, uint32_t* panels);

struct TileSize {
  int64_t rows = 0;
  int64_t columns = 0;
};

// The widths of the left and right panels, which fill this processor's registers.
TileSize tile_size();

struct Tile {
  const uint32_t* left = nullptr;
  const uint32_t* right = nullptr;
  int64_t words = 0;
  float* sums = nullptr;
  int64_t row_stride = 0;
  TileSize size;      // at the edges, less than tile_size()
  bool adds = false;  // to what `sums` holds
  bool in_bf16 = false;
};

void multiply_tile(const Tile& tile);

}  // namespace candor::ops
