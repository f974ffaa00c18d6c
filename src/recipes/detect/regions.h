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

struct Proposals {
  std::vector<Box> boxes;
  std::vector<float> margins;  // of the object's score over the background's
};

// `answers` is [H, W, anchors, kAnchorOutputs], on the CPU.
Proposals propose(const Tensor& answers, const Frame& frame, const Spec& spec, const nn::StepContext& context);

struct RegionTargets {
  std::vector<size_t> foreground, background;
  std::vector<int64_t> labels;  // of every region
  std::vector<Deltas> deltas;
};

// `overlaps` is [regions or more, objects or more], on the CPU.
RegionTargets match_regions(std::span<const Box> regions, std::span<const Object> objects, const Tensor& overlaps,
                            const Spec& spec);

// The regions that count: a random sample or, with OHEM, those of the largest `losses`.
std::vector<size_t> counted_regions(RegionTargets targets, const float* losses, const Spec& spec, Rng rng);

}  // namespace candor::detect
