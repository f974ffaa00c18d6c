#pragma once

#include "ops/boxes.h"

// References for the kernels of ops/boxes.h, in their operands' precision. They share no code with those kernels.
namespace candor::ops::boxes {

Tensor reference_pooling(const Tensor& maps, const Tensor& regions, const RegionPooling& pooling);
Tensor reference_nms(const Tensor& boxes, double threshold, int64_t most);
Tensor reference_iou(const Tensor& a, const Tensor& b);

// Returns each bin's argmax as a cell index within its image, or -1 if the bin is empty: [R, rows, columns, C].
Tensor reference_largest_cells(const Tensor& maps, const Tensor& regions, int64_t rows, int64_t columns, double scale);

}  // namespace candor::ops::boxes
