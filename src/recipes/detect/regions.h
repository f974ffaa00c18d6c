#pragma once

#include <span>

#include "nn/step_context.h"
#include "recipes/detect/frame.h"

// From the RPN's answers to regions, and from regions to what the head should say of them.
// Kernels are verified for each shape, so lists of boxes are padded to fixed lengths with boxes that are not finite.
namespace candor::detect {

// For each anchor of a cell: the scores of background and of object, and four deltas.
constexpr int64_t kAnchorOutputs = 6;

// [rows, 4] on the CPU.
Tensor padded_boxes(std::span<const Box> boxes, int64_t rows);
// Up to the padding.
std::vector<Box> boxes_from(const Tensor& padded);

// The indices of the first `most` that survive, of at most `rows` boxes in the order of falling scores.
std::vector<size_t> suppress(std::span<const Box> boxes, int64_t rows, double threshold, int64_t most,
                             const nn::StepContext& context);

// The rest takes and gives tensors on the model's device, with a row for each image, and never waits for that.

struct Proposals {
  Tensor boxes;    // [N, kept, 4]
  Tensor margins;  // [N, kept], of the object's score over the background's; 0 in the padding
};
// `answers` is [N, H, W, anchors, kAnchorOutputs], and `frames` are the batch's.
Proposals propose(const Tensor& answers, const Tensor& frames, const Spec& spec, const nn::StepContext& context);

// The boxes of the batch's `objects` that are trained on, with padding for the others.
Tensor plain_boxes(const Tensor& objects);

struct RegionTargets {
  Tensor is_foreground, is_background;  // [N, regions]
  Tensor labels;                        // 0 but for the foreground
  Tensor deltas;                        // [N, regions, 4], likewise
};
// `overlaps` is [N, regions, objects].
RegionTargets match_regions(const Tensor& regions, const Tensor& objects, const Tensor& overlaps, const Spec& spec);

// Which regions count: to the quota, those of the highest `priorities`. These are random or, with OHEM, the losses.
Tensor counted_regions(const RegionTargets& targets, const Tensor& priorities, const Spec& spec);

}  // namespace candor::detect
