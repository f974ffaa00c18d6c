#pragma once

#include "ops/boxes.h"

// The kernels of ops/boxes.h from elementary operations, in their operands' precision. They share no code with the
// others.
namespace candor::ops::boxes {

Tensor reference_pooling(const Tensor& maps, const Tensor& regions, const RegionPooling& pooling);
Tensor reference_survivors(const Tensor& boxes, double threshold, int64_t most);
Tensor reference_overlaps(const Tensor& a, const Tensor& b);

// Within its image, the cell of each bin that holds the largest value, or -1: [R, rows, columns, C].
Tensor reference_largest_cells(const Tensor& maps, const Tensor& regions, int64_t rows, int64_t columns, double scale);

}  // namespace candor::ops::boxes
