#pragma once

#include "ops/ops.h"

// Kernels for detection. A box is x1, y1, x2, y2 in fp32, and holds both ends: its width is x2 - x1 + 1.
// All are deterministic, and take any number of boxes, none included.
namespace candor::ops {

struct RegionPooling {
  int64_t bins = 7;   // along each side
  double scale = 1;   // from the boxes' pixels to the map's
  bool votes = true;  // gives the mean of the bins
};

// Position-sensitive pooling. `maps` is [N, bins * bins * D, H, W], with each bin's D channels side by side, and
// `regions` [R, 5]: an image's index and a box. The result is fp32 [R, D] or, with no vote, [R, bins * bins, D].
// A region of no image, or one that is not finite, gives zeros.
Tensor pool_regions(const Site& site, const Tensor& maps, const Tensor& regions, const RegionPooling& pooling);

// Fast R-CNN's pooling: the largest value in each of a region's `bins` rows and columns, as fp32 [R, C, rows, columns].
// An empty bin gives 0.
Tensor max_pool_regions(const Site& site, const Tensor& maps, const Tensor& regions, std::array<int64_t, 2> bins,
                        double scale);

// Non-maximum suppression of `boxes` [N, 4], which are in the order of falling scores. The result [N] is 1 for each of
// the first `most` that no earlier survivor overlaps by more than `threshold`. Boxes that are not finite never survive.
Tensor survivors(const Site& site, const Tensor& boxes, double threshold, int64_t most);

// The intersection over the union, [A, B]. It is 0 for a box that is inverted or not finite.
Tensor box_overlaps(const Site& site, const Tensor& a, const Tensor& b);

}  // namespace candor::ops
