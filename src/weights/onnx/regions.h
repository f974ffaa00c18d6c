#pragma once

#include "weights/onnx/graph.h"

// Pooling over regions [R, 5]: an image's index, x1, y1, x2 and y2, with both ends inside.
namespace candor::onnx {

// R-FCN's, from `maps` [N, depth * bins * bins, H, W] to [R, depth, bins, bins]. `scale` is from the regions' pixels to
// the maps'.
Value position_sensitive_means(const Value& maps, const Value& regions, int64_t depth, int64_t bins, double scale);

// Fast R-CNN's, from `maps` [N, C, H, W] to [R, C, rows, columns].
Value largest_in_bins(const Value& maps, const Value& regions, int64_t rows, int64_t columns, double scale);

}  // namespace candor::onnx
