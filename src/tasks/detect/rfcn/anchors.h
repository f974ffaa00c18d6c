#pragma once

#include <span>

#include "ops/rng.h"
#include "tasks/detect/rfcn/spec.h"

namespace candor::detect::rfcn {

// Returns the anchors of the feature map's first cell, with all the scales of each ratio together.
std::vector<Box> anchors_of(const Spec& spec);
Box anchor_at(const Box& anchor, int64_t row, int64_t column);

// Returns the best IoU of a box with any anchor that lies wholly inside the image.
double best_anchor_overlap(const Box& box, std::span<const Box> anchors, Size image);

struct AnchorTarget {
  int64_t row = 0, column = 0, anchor = 0;
  bool is_object = false;
  Deltas deltas = {};
};

// Samples the anchors that count in the RPN's loss. `objects` are in the pixels of `image`.
std::vector<AnchorTarget> sample_anchors(std::span<const Object> objects, Size image, const Spec& spec, Rng rng);

}  // namespace candor::detect::rfcn
