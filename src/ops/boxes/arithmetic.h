#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define CANDOR_ANYWHERE __host__ __device__ inline
#else
#define CANDOR_ANYWHERE inline
#endif

// The work of one CUDA thread in each box kernel. These functions also compile for the CPU.
namespace candor::ops::boxes {

struct Box {
  float x1, y1, x2, y2;
};

struct Region {
  float image;
  Box box;
};

// The sizes of a position-sensitive pooling. The feature maps are [images, height, width, bins, bins, depth].
struct PoolingShape {
  int images, height, width, bins, depth, regions;
  double scale;
  bool votes;
};

struct Interval {
  int begin, end;
};

CANDOR_ANYWHERE bool is_sound(const Box& box) {
  constexpr float kFar = 1e9F;  // larger than any image, but its square is still finite
  return fabsf(box.x1) < kFar && fabsf(box.y1) < kFar && fabsf(box.x2) < kFar && fabsf(box.y2) < kFar;
}

CANDOR_ANYWHERE float area_of(const Box& box) { return (box.x2 - box.x1 + 1) * (box.y2 - box.y1 + 1); }

CANDOR_ANYWHERE float iou_of(const Box& a, const Box& b) {
  const float width = fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1) + 1;
  const float height = fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1) + 1;
  if (!is_sound(a) || !is_sound(b) || width <= 0 || height <= 0) return 0;
  return width * height / (area_of(a) + area_of(b) - (width * height));
}

// Returns the region's image index, or -1 if that or its box is invalid.
CANDOR_ANYWHERE int image_of(const Region& region, const PoolingShape& shape) {
  return region.image >= 0 && region.image < static_cast<float>(shape.images) && is_sound(region.box)
             ? static_cast<int>(region.image)
             : -1;
}

// Returns one bin's cells along an axis of `length`. It divides last, so that an edge on a cell border stays exact.
CANDOR_ANYWHERE Interval cells_of(float low, float high, int bin, int length, const PoolingShape& shape) {
  const double start = roundf(low) * shape.scale;
  const double extent = fmax(((roundf(high) + 1.0) * shape.scale) - start, 0.1);
  const double begin = floor(start + (bin * extent / shape.bins));
  const double end = ceil(start + ((bin + 1) * extent / shape.bins));
  return {static_cast<int>(fmin(fmax(begin, 0.0), static_cast<double>(length))),
          static_cast<int>(fmin(fmax(end, 0.0), static_cast<double>(length)))};
}

struct Patch {
  int image;
  Interval rows, columns;
  float share;  // each cell's weight in the result; 0 if the patch is empty
};

CANDOR_ANYWHERE Patch patch_from(int image, Interval rows, Interval columns, const PoolingShape& shape) {
  const int cells = (rows.end - rows.begin) * (columns.end - columns.begin);
  if (image < 0 || cells <= 0) return {};
  return {image, rows, columns,
          1.0F / (static_cast<float>(cells) * static_cast<float>(shape.votes ? shape.bins * shape.bins : 1))};
}

CANDOR_ANYWHERE Patch patch_of(const Region& region, int bin, const PoolingShape& shape) {
  const int image = image_of(region, shape);
  if (image < 0) return {};
  const Box& box = region.box;
  return patch_from(image, cells_of(box.y1, box.y2, bin / shape.bins, shape.height, shape),
                    cells_of(box.x1, box.x2, bin % shape.bins, shape.width, shape), shape);
}

CANDOR_ANYWHERE int64_t map_offset(int image, int y, int x, int bin, const PoolingShape& shape) {
  return ((((((int64_t{image} * shape.height) + y) * shape.width) + x) * shape.bins * shape.bins) + bin) * shape.depth;
}

CANDOR_ANYWHERE int64_t pooled_offset(int64_t region, int bin, const PoolingShape& shape) {
  return (shape.votes ? region : (region * shape.bins * shape.bins) + bin) * shape.depth;
}

CANDOR_ANYWHERE int64_t map_count(const PoolingShape& shape) { return map_offset(shape.images, 0, 0, 0, shape); }
CANDOR_ANYWHERE int64_t pooled_count(const PoolingShape& shape) { return pooled_offset(shape.regions, 0, shape); }

CANDOR_ANYWHERE float pooled_at(int64_t index, const float* maps, const Region* regions, const PoolingShape& shape) {
  const int bins = shape.bins * shape.bins;
  const int64_t row = index / shape.depth;
  const int first = shape.votes ? 0 : static_cast<int>(row % bins);
  float total = 0;
  for (int bin = first; bin < (shape.votes ? bins : first + 1); ++bin) {
    const Patch patch = patch_of(regions[shape.votes ? row : row / bins], bin, shape);
    float sum = 0;
    for (int y = patch.rows.begin; y < patch.rows.end; ++y) {
      for (int x = patch.columns.begin; x < patch.columns.end; ++x)
        sum += maps[map_offset(patch.image, y, x, bin, shape) + (index % shape.depth)];
    }
    total += sum * patch.share;
  }
  return total;
}

// A plane is one channel of one image.
CANDOR_ANYWHERE int64_t plane_count(const PoolingShape& shape) {
  return int64_t{shape.images} * shape.bins * shape.bins * shape.depth;
}

// The backward pass of pooling, for one plane. One thread owns the plane and adds the regions in order, because atomic
// additions would not be deterministic.
CANDOR_ANYWHERE void spread_over_plane(int64_t plane, const float* gradient, const Region* regions,
                                       const PoolingShape& shape, float* map_gradient) {
  const int64_t channel = plane % shape.depth;
  const auto bin = static_cast<int>(plane / shape.depth % (shape.bins * shape.bins));
  const auto image = static_cast<int>(plane / shape.depth / (shape.bins * shape.bins));
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) map_gradient[map_offset(image, y, x, bin, shape) + channel] = 0;
  }
  for (int region = 0; region < shape.regions; ++region) {
    if (image_of(regions[region], shape) != image) continue;
    const Patch patch = patch_of(regions[region], bin, shape);
    const float part = gradient[pooled_offset(region, bin, shape) + channel] * patch.share;
    for (int y = patch.rows.begin; y < patch.rows.end; ++y) {
      for (int x = patch.columns.begin; x < patch.columns.end; ++x)
        map_gradient[map_offset(image, y, x, bin, shape) + channel] += part;
    }
  }
}

// The sizes of RoI max pooling, from [images, height, width, depth] to [regions, rows, columns, depth].
struct BinShape {
  int images, height, width, depth, regions, rows, columns;
  float scale;
};

CANDOR_ANYWHERE int64_t bin_count(const BinShape& shape) {
  return int64_t{shape.regions} * shape.rows * shape.columns * shape.depth;
}

CANDOR_ANYWHERE Interval cells_of_bin(float low, float high, int64_t bin, int bins, int length, float scale) {
  const int64_t start = llroundf(low * scale);
  const int64_t last = llroundf(high * scale);
  const int64_t extent = last < start ? 1 : last - start + 1;
  const int64_t begin = start + (bin * extent / bins);
  const int64_t end = start + ((((bin + 1) * extent) + bins - 1) / bins);
  return {static_cast<int>(fmin(fmax(static_cast<double>(begin), 0.0), static_cast<double>(length))),
          static_cast<int>(fmin(fmax(static_cast<double>(end), 0.0), static_cast<double>(length)))};
}

// Returns a bin's argmax: its first cell, in row-major order, with a NaN or else the maximum. An empty bin gives -1.
CANDOR_ANYWHERE float largest_cell_at(int64_t index, const float* maps, const Region* regions, const BinShape& shape) {
  const int64_t bin = index / shape.depth;
  const Region& region = regions[bin / shape.columns / shape.rows];
  const int image = image_of(region, {.images = shape.images});
  if (image < 0) return -1;
  const Box& box = region.box;
  const Interval rows =
      cells_of_bin(box.y1, box.y2, bin / shape.columns % shape.rows, shape.rows, shape.height, shape.scale);
  const Interval columns = cells_of_bin(box.x1, box.x2, bin % shape.columns, shape.columns, shape.width, shape.scale);
  const float* plane = maps + (int64_t{image} * shape.height * shape.width * shape.depth) + (index % shape.depth);
  int64_t best = -1;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t cell = (y * shape.width) + columns.begin; cell < (y * shape.width) + columns.end; ++cell) {
      if (std::isnan(plane[cell * shape.depth])) return static_cast<float>(cell);
      if (best < 0 || plane[cell * shape.depth] > plane[best * shape.depth]) best = cell;
    }
  }
  return static_cast<float>(best);
}

// One thread's part of an NMS step: suppresses the boxes after `kept` whose IoU with it is above `threshold`.
CANDOR_ANYWHERE void suppress_overlapping(int kept, int thread, int threads, const Box* boxes, int count,
                                          float threshold, float* alive) {
  for (int later = kept + 1 + thread; later < count; later += threads) {
    if (alive[later] != 0 && iou_of(boxes[kept], boxes[later]) > threshold) alive[later] = 0;
  }
}

}  // namespace candor::ops::boxes
