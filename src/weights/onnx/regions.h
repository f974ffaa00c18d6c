#pragma once

#include "weights/onnx/graph.h"

// RoI pooling. `regions` is [R, 5]: the batch index, x1, y1, x2 and y2, in inclusive pixel coordinates.
namespace candor::onnx {

// R-FCN's position-sensitive RoI pooling, from `maps` [N, depth * bins * bins, H, W] to [R, depth, bins, bins].
// `scale` is the spatial scale, from image to feature map coordinates.
Value position_sensitive_means(const Value& maps, const Value& regions, int64_t depth, int64_t bins, double scale);

// Fast R-CNN's RoI max pooling, from `maps` [N, C, H, W] to [R, C, rows, columns].
Value largest_in_bins(const Value& maps, const Value& regions, int64_t rows, int64_t columns, double scale);

}  // namespace candor::onnx
