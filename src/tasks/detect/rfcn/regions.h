#pragma once

#include "nn/step_context.h"
#include "tasks/detect/batch.h"
#include "tasks/detect/rfcn/spec.h"

// Turns the RPN's outputs into proposals, and assigns the head's targets to those RoIs. Lists of boxes are padded as in
// batch.h.
namespace candor::detect::rfcn {

// The RPN gives each anchor a background logit, an object logit and four deltas.
constexpr int64_t kAnchorOutputs = 6;

// The functions below work on the model's device, with a row for each image, and never synchronise with it.

struct Proposals {
  Tensor boxes;    // [N, kept, 4]
  Tensor margins;  // [N, kept], the object logit minus the background logit; 0 in the padding
};
// `outputs` is [N, H, W, anchors, kAnchorOutputs], and `frames` are the batch's.
Proposals propose(const Tensor& outputs, const Tensor& frames, const Spec& spec, const nn::StepContext& context);

// Returns the boxes of the batch's plain objects, with padding in place of the others.
Tensor plain_boxes(const Tensor& objects);

struct RegionTargets {
  Tensor is_foreground, is_background;  // [N, regions]
  Tensor labels;                        // 0 outside the foreground
  Tensor deltas;                        // [N, regions, 4], likewise
};
// `overlaps` is [N, regions, objects].
RegionTargets match_regions(const Tensor& regions, const Tensor& objects, const Tensor& overlaps, const Spec& spec);

// Marks the RoIs that count in the loss, which are those with the highest `priorities`. The priorities are random or,
// with OHEM, the losses.
Tensor counted_regions(const RegionTargets& targets, const Tensor& priorities, const Spec& spec);

}  // namespace candor::detect::rfcn
