#pragma once

#include "ops/fast/tiling.h"
#include "ops/tensor.h"

// A convolution with a stride of S within a frame is one with a stride of 1, a window that is S times smaller, and
// S x S times the channels: those of each block of S x S pixels. That suits a net's first layer, which has few.
namespace candor::ops::fast {

struct Phases {
  int64_t stride = 1;
  int64_t side = 0;  // of the strided window
  int64_t top_padding = 0;
  int64_t left_padding = 0;

  // An fp32 map of the extent `blocks`, with the padding in it.
  [[nodiscard]] Tensor gather_map(const Tensor& map, const Extent& blocks) const;
  // Both are [output][time][y][x][input].
  [[nodiscard]] Tensor gather_weight(const Tensor& weight) const;
  [[nodiscard]] Tensor scatter_weight(const Tensor& gathered) const;
};

}  // namespace candor::ops::fast
