#include <ATen/Parallel.h>

#include <algorithm>
#include <vector>

#include "ops/boxes/passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/vector.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef CANDOR_BOX_COLUMNS
#define CANDOR_BOX_COLUMNS
namespace candor::ops::boxes {

// Boxes as a structure of arrays. An invalid box is stored as an empty one, which intersects nothing.
struct Columns {
  void add(const Box& given) {
    const Box box = is_sound(given) ? given : Box{0, 0, -2, -2};
    x1.push_back(box.x1);
    y1.push_back(box.y1);
    x2.push_back(box.x2);
    y2.push_back(box.y2);
    areas.push_back(area_of(box));
  }
  [[nodiscard]] size_t size() const { return areas.size(); }

  std::vector<float> x1, y1, x2, y2, areas;
};

}  // namespace candor::ops::boxes
#endif

HWY_BEFORE_NAMESPACE();
namespace candor::ops::boxes::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;

// Returns the IoU of `box` with one vector of boxes, starting at `first`. Lanes past the last box are meaningless.
HWY_INLINE hn::Vec<Tag> overlaps_from(const Box& box, const Columns& others, size_t first) {
  const Tag d;
  const size_t count = others.size() - first;
  const auto one = hn::Set(d, 1);
  const auto width = hn::Add(hn::Sub(hn::Min(hn::Set(d, box.x2), hn::LoadN(d, &others.x2[first], count)),
                                     hn::Max(hn::Set(d, box.x1), hn::LoadN(d, &others.x1[first], count))),
                             one);
  const auto height = hn::Add(hn::Sub(hn::Min(hn::Set(d, box.y2), hn::LoadN(d, &others.y2[first], count)),
                                      hn::Max(hn::Set(d, box.y1), hn::LoadN(d, &others.y1[first], count))),
                              one);
  const auto common = hn::Mul(width, height);
  const auto together = hn::Sub(hn::Add(hn::Set(d, area_of(box)), hn::LoadN(d, &others.areas[first], count)), common);
  return hn::IfThenElseZero(hn::Gt(hn::Min(width, height), hn::Zero(d)), hn::Div(common, together));
}

void overlap_row(const Box& box, const Columns& others, float* row) {
  const Tag d;
  for (size_t i = 0; i < others.size(); i += hn::Lanes(d))
    hn::StoreN(is_sound(box) ? overlaps_from(box, others, i) : hn::Zero(d), d, row + i, others.size() - i);
}

bool is_overlapped(const Box& box, const Columns& others, size_t first, float threshold) {
  const Tag d;
  for (size_t i = first; i < others.size(); i += hn::Lanes(d)) {
    if (!hn::AllFalse(
            d, hn::And(hn::FirstN(d, others.size() - i), hn::Gt(overlaps_from(box, others, i), hn::Set(d, threshold)))))
      return true;
  }
  return false;
}

void add_patch(const Patch& patch, int bin, const PoolingShape& shape, const float* maps, float* pooled) {
  const Tag d;
  const int64_t step = map_offset(0, 0, 1, 0, shape);
  for (size_t channel = 0, depth = shape.depth; channel < depth; channel += hn::Lanes(d)) {
    auto sum = hn::Zero(d);
    for (int y = patch.rows.begin; y < patch.rows.end; ++y) {
      const float* cell = maps + map_offset(patch.image, y, patch.columns.begin, bin, shape) + channel;
      for (int x = patch.columns.begin; x < patch.columns.end; ++x, cell += step)
        sum = hn::Add(sum, hn::LoadN(d, cell, depth - channel));
    }
    hn::StoreN(hn::MulAdd(sum, hn::Set(d, patch.share), hn::LoadN(d, pooled + channel, depth - channel)), d,
               pooled + channel, depth - channel);
  }
}

void spread_patch(const Patch& patch, int bin, const PoolingShape& shape, const float* gradient, float* map_gradient) {
  const Tag d;
  const int64_t step = map_offset(0, 0, 1, 0, shape);
  for (size_t channel = 0, depth = shape.depth; channel < depth; channel += hn::Lanes(d)) {
    const auto share = hn::Mul(hn::LoadN(d, gradient + channel, depth - channel), hn::Set(d, patch.share));
    for (int y = patch.rows.begin; y < patch.rows.end; ++y) {
      float* cell = map_gradient + map_offset(patch.image, y, patch.columns.begin, bin, shape) + channel;
      for (int x = patch.columns.begin; x < patch.columns.end; ++x, cell += step)
        hn::StoreN(hn::Add(hn::LoadN(d, cell, depth - channel), share), d, cell, depth - channel);
    }
  }
}

}  // namespace candor::ops::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops::boxes {

HWY_EXPORT(overlap_row);
HWY_EXPORT(is_overlapped);
HWY_EXPORT(add_patch);
HWY_EXPORT(spread_patch);

namespace {

constexpr int kCandidatesAtOnce = 512;

// The cell ranges of every region's bins along both axes, computed once.
class Patches {
 public:
  Patches(const PoolingShape& shape, const Region* regions)
      : shape_(shape), images_(shape.regions), sides_(int64_t{shape.regions} * shape.bins) {
    at::parallel_for(0, shape.regions, 64, [&](int64_t begin, int64_t end) {
      for (int64_t region = begin; region < end; ++region) {
        images_[region] = image_of(regions[region], shape);
        const Box& box = regions[region].box;
        for (int bin = 0; images_[region] >= 0 && bin < shape.bins; ++bin)
          sides_[(region * shape.bins) + bin] = {cells_of(box.y1, box.y2, bin, shape.height, shape),
                                                 cells_of(box.x1, box.x2, bin, shape.width, shape)};
      }
    });
  }

  [[nodiscard]] Patch at(int64_t region, int bin) const {
    const auto* sides = &sides_[region * shape_.bins];
    return patch_from(images_[region], sides[bin / shape_.bins].first, sides[bin % shape_.bins].second, shape_);
  }

 private:
  const PoolingShape& shape_;
  std::vector<int> images_;
  std::vector<std::pair<Interval, Interval>> sides_;
};

// The outer loop is over bins, so that one bin's channels stay in the cache for all the regions.
void pool(void* /*stream*/, const PoolingShape& shape, const float* maps, const Region* regions, float* pooled) {
  const Patches patches(shape, regions);
  std::fill_n(pooled, pooled_count(shape), 0);
  at::parallel_for(0, shape.regions, 16, [&](int64_t begin, int64_t end) {
    for (int bin = 0; bin < shape.bins * shape.bins; ++bin) {
      for (int64_t region = begin; region < end; ++region)
        HWY_DYNAMIC_DISPATCH(add_patch)(patches.at(region, bin), bin, shape, maps,
                                        pooled + pooled_offset(region, bin, shape));
    }
  });
}

// The backward pass of pool(). Each bin has its own channels, so threads never write to the same element.
void spread(void* /*stream*/, const PoolingShape& shape, const float* gradient, const Region* regions,
            float* map_gradient) {
  const Patches patches(shape, regions);
  at::parallel_for(0, map_count(shape), 1 << 16,
                   [&](int64_t begin, int64_t end) { std::fill(map_gradient + begin, map_gradient + end, 0); });
  at::parallel_for(0, int64_t{shape.bins} * shape.bins, 1, [&](int64_t begin, int64_t end) {
    for (auto bin = static_cast<int>(begin); bin < end; ++bin) {
      for (int region = 0; region < shape.regions; ++region)
        HWY_DYNAMIC_DISPATCH(spread_patch)(patches.at(region, bin), bin, shape,
                                           gradient + pooled_offset(region, bin, shape), map_gradient);
    }
  });
}

// NMS in blocks. A block is tested against the boxes kept before it in parallel, and then against itself in order.
void suppress(void* /*stream*/, const Box* boxes, int count, float threshold, int most, float* alive) {
  std::fill_n(alive, count, 0);
  Columns kept;
  for (int first = 0; first < count && std::ssize(kept) < most; first += kCandidatesAtOnce) {
    const int last = std::min(first + kCandidatesAtOnce, count);
    at::parallel_for(first, last, 1 + ((1 << 15) / (1 + std::ssize(kept))), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        alive[i] = is_sound(boxes[i]) && !HWY_DYNAMIC_DISPATCH(is_overlapped)(boxes[i], kept, 0, threshold) ? 1 : 0;
    });
    const size_t earlier = kept.size();
    for (int i = first; i < last; ++i) {
      if (alive[i] != 0 &&
          (std::ssize(kept) == most || HWY_DYNAMIC_DISPATCH(is_overlapped)(boxes[i], kept, earlier, threshold)))
        alive[i] = 0;
      if (alive[i] != 0) kept.add(boxes[i]);
    }
  }
}

void overlap(void* /*stream*/, const Box* a, int a_count, const Box* b, int b_count, float* overlaps) {
  Columns others;
  for (int i = 0; i < b_count; ++i) others.add(b[i]);
  at::parallel_for(0, a_count, 1 + ((1 << 15) / (1 + b_count)), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) HWY_DYNAMIC_DISPATCH(overlap_row)(a[i], others, overlaps + (i * b_count));
  });
}

void find_largest(void* /*stream*/, const BinShape& shape, const float* maps, const Region* regions, float* cells) {
  at::parallel_for(0, bin_count(shape), 1 << 12, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) cells[i] = largest_cell_at(i, maps, regions, shape);
  });
}

}  // namespace

const Passes& vector_passes() {
  static const Passes passes{pool, spread, suppress, overlap, find_largest};
  return passes;
}

}  // namespace candor::ops::boxes
#endif
