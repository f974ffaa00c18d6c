#pragma once

#include <span>

#include "ops/rng.h"
#include "recipes/detect/frame.h"

namespace candor::detect {

// Those of the first cell, ratio by ratio.
std::vector<Box> anchors_of(const Spec& spec);
Box anchor_at(const Box& anchor, int64_t row, int64_t column);

// The best overlap of a box with any anchor that lies wholly inside the image.
double best_anchor_overlap(const Box& box, std::span<const Box> anchors, Size image);

struct AnchorTarget {
  int64_t row = 0, column = 0, anchor = 0;
  bool is_object = false;
  Deltas deltas = {};
};

// The anchors that count in the RPN's loss. `objects` are in the pixels of `image`.
std::vector<AnchorTarget> sample_anchors(std::span<const Object> objects, Size image, const Spec& spec, Rng rng);

}  // namespace candor::detect
