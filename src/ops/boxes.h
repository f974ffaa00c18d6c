#pragma once

#include "ops/ops.h"

// Kernels for detection. A box is (x1, y1, x2, y2) in fp32, with inclusive coordinates: its width is x2 - x1 + 1. All
// kernels are deterministic and accept any number of boxes, including zero.
namespace candor::ops {

struct RegionPooling {
  int64_t bins = 7;   // the number of bins along each side
  double scale = 1;   // the spatial scale, from image pixels to feature map cells
  bool votes = true;  // whether to average the bins (R-FCN's voting)
};

// R-FCN's position-sensitive RoI pooling. `maps` is [N, bins * bins * D, H, W], with each bin's D channels adjacent.
// `regions` is [R, 5]: an image index and a box. Returns fp32 [R, D], or [R, bins * bins, D] without voting. A region
// gives zeros if its image index is out of range or its box is not finite.
Tensor pool_regions(const Site& site, const Tensor& maps, const Tensor& regions, const RegionPooling& pooling);

// Fast R-CNN's RoI max pooling, with `bins` as {rows, columns}. Returns fp32 [R, C, rows, columns]. An empty bin is 0.
Tensor max_pool_regions(const Site& site, const Tensor& maps, const Tensor& regions, std::array<int64_t, 2> bins,
                        double scale);

// Non-maximum suppression of `boxes` [N, 4], which are sorted by descending score. Returns a mask [N] that is 1 for up
// to `most` kept boxes. A box is dropped if it is not finite, or its IoU with an earlier kept box is above `threshold`.
Tensor nms(const Site& site, const Tensor& boxes, double threshold, int64_t most);

// Returns the pairwise IoU, [A, B]. It is 0 for a box that is inverted or not finite.
Tensor box_iou(const Site& site, const Tensor& a, const Tensor& b);

}  // namespace candor::ops
