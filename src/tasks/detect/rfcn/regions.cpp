#include "tasks/detect/rfcn/regions.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include "ops/boxes.h"
#include "tasks/detect/rfcn/anchors.h"

namespace candor::detect::rfcn {
namespace {

Tensor numbers_beside(const Tensor& other, at::ArrayRef<double> values) {
  return at::tensor(values, at::kDouble).to(at::TensorOptions(other.device()), /*non_blocking=*/true);
}

// These take boxes on the last axis, and return x and y, or the width and the height.
Tensor near_corners(const Tensor& boxes) { return boxes.narrow(-1, 0, 2); }
Tensor far_corners(const Tensor& boxes) { return boxes.narrow(-1, 2, 2); }
Tensor sides_of(const Tensor& boxes) { return far_corners(boxes) - near_corners(boxes) + 1; }

// These two are BoxCoder::decode() and BoxCoder::encode() on tensors, in double precision.
Tensor decoded_boxes(const BoxCoder& coder, const Tensor& from, const Tensor& coded) {
  const Tensor deltas = (coded * numbers_beside(from, coder.deviation)) + numbers_beside(from, coder.mean);
  const Tensor sides = sides_of(from);
  const Tensor centres = near_corners(from) + (sides * (deltas.narrow(-1, 0, 2) + 0.5));
  const Tensor halves = sides * deltas.narrow(-1, 2, 2).clamp_max(kMostGrowth).exp() / 2;
  return at::cat({centres - halves, centres + halves}, -1);
}

Tensor encoded_boxes(const BoxCoder& coder, const Tensor& from, const Tensor& to) {
  const Tensor sides = sides_of(from);
  const Tensor wanted = sides_of(to);
  const Tensor shifts = (near_corners(to) - near_corners(from) + ((wanted - sides) / 2)) / sides;
  return (at::cat({shifts, (wanted / sides).log()}, -1) - numbers_beside(from, coder.mean)) /
         numbers_beside(from, coder.deviation);
}

// Returns the x and y of each cell's corner, as [H, W, 1, 2].
Tensor cell_corners(const Tensor& outputs) {
  const auto steps = [&](int64_t axis) {
    return at::arange(0, outputs.size(axis) * kStride, kStride, outputs.options().dtype(at::kDouble));
  };
  const Shape map = {outputs.size(1), outputs.size(2)};
  return at::stack({steps(2).expand(map), steps(1).unsqueeze(1).expand(map)}, -1).unsqueeze(2);
}

// Sorts `rows` [N, M, C] stably by `keys` [N, M], and returns the first `count`. An infinite key gives padding.
Tensor first_rows(const Tensor& rows, const Tensor& keys, int64_t count) {
  const auto [sorted, order] = keys.sort(/*stable=*/std::optional(true), 1, /*descending=*/false);
  const Tensor first = rows.gather(1, order.slice(1, 0, count).unsqueeze(2).expand({-1, -1, rows.size(2)}));
  const Tensor padded = first.masked_fill(sorted.slice(1, 0, count).eq(INFINITY).unsqueeze(2), NAN);
  return at::constant_pad_nd(padded, {0, 0, 0, count - first.size(1)}, NAN);
}

// Ranks the regions that `is_among` marks by falling priority, from 0.
Tensor ranks_among(const Tensor& is_among, const Tensor& priorities) {
  return priorities.masked_fill(is_among.logical_not(), -INFINITY)
      .argsort(/*stable=*/true, 1, /*descending=*/true)
      .argsort(int64_t{1});
}

Tensor is_of_kind(const Tensor& objects, Object::Kind kind) { return objects.select(2, 5).eq(static_cast<int>(kind)); }

// Computes is_ignored() for each region.
Tensor are_ignored(const Tensor& regions, const Tensor& objects, const Tensor& overlaps) {
  const Tensor own = regions.unsqueeze(2);
  const Tensor other = objects.unsqueeze(1);
  const Tensor common =
      (far_corners(own).minimum(far_corners(other)) - near_corners(own).maximum(near_corners(other)) + 1).clamp_min(0);
  const Tensor sides = sides_of(own);
  const Tensor is_within = (common.select(3, 0) * common.select(3, 1)).ge(sides.select(3, 0) * sides.select(3, 1) / 2);
  return ((is_within & is_of_kind(objects, Object::Kind::Crowd).unsqueeze(1)) |
          (overlaps.ge(0.5) & is_of_kind(objects, Object::Kind::Difficult).unsqueeze(1)))
      .any(2);
}

}  // namespace

Proposals propose(const Tensor& outputs, const Tensor& frames, const Spec& spec, const nn::StepContext& context) {
  const ProposalSpec& rules = context.training ? spec.training : spec.testing;
  std::vector<double> first_cell;
  for (const Box& box : anchors_of(spec)) first_cell.insert(first_cell.end(), {box.x1, box.y1, box.x2, box.y2});
  const Tensor cells = cell_corners(outputs);
  const Tensor anchors = numbers_beside(outputs, first_cell).view({-1, 4}) + at::cat({cells, cells}, -1);

  const Tensor frame = frames.view({-1, 1, 1, 1, 3});
  const Tensor size = frame.narrow(4, 0, 2);
  const Tensor boxes = decoded_boxes(spec.rpn_coder, anchors, outputs.narrow(4, 2, 4))
                           .clamp_min(0)
                           .minimum(at::cat({size, size}, 4) - 1);
  const Tensor is_sound = outputs.sum(4).isfinite() & cells.lt(size).all(4) &
                          sides_of(boxes).ge(frame.narrow(4, 2, 1) * rules.min_size).all(4);
  const Tensor margins = outputs.select(4, 1) - outputs.select(4, 0);
  const Tensor candidates = first_rows(at::cat({boxes.to(at::kFloat), margins.unsqueeze(4)}, 4).flatten(1, 3),
                                       at::where(is_sound, -margins, INFINITY).flatten(1), rules.candidates);

  Tensors survives;
  for (const Tensor& own : candidates.unbind())
    survives.push_back(ops::nms(context.at("nms"), own.narrow(1, 0, 4), rules.nms, rules.kept));
  const Tensor kept = first_rows(candidates, at::stack(survives).reciprocal(), rules.kept);
  return {kept.narrow(2, 0, 4).contiguous(), kept.select(2, 4).nan_to_num(0)};
}

Tensor plain_boxes(const Tensor& objects) {
  return at::where(is_of_kind(objects, Object::Kind::Plain).unsqueeze(2), objects.narrow(2, 0, 4), NAN);
}

RegionTargets match_regions(const Tensor& regions, const Tensor& objects, const Tensor& overlaps, const Spec& spec) {
  const SamplingSpec& sampling = spec.regions;
  const auto [largest, index] = at::where(is_of_kind(objects, Object::Kind::Plain).unsqueeze(1), overlaps, 0).max(2);
  const Tensor best = largest.to(at::kDouble);
  const Tensor nearest = objects.gather(1, index.unsqueeze(2).expand({-1, -1, objects.size(2)})).to(at::kDouble);
  const Tensor is_foreground = best.gt(0) & best.ge(sampling.foreground_overlap);
  const Tensor is_free = best.lt(sampling.background_overlap) &
                         ~(is_foreground | regions.select(2, 0).isnan() | are_ignored(regions, objects, overlaps));
  const Tensor is_near = is_free & best.ge(sampling.least_overlap);
  const Tensor deltas = encoded_boxes(spec.head_coder, regions.to(at::kDouble), nearest);
  return {.is_foreground = is_foreground,
          // If no region is near an object, any may be background, so that empty images are trained on too.
          .is_background = at::where(is_near.any(1, true), is_near, is_free),
          .labels = at::where(is_foreground, nearest.select(2, 4), 0).to(at::kLong),
          .deltas = at::where(is_foreground.unsqueeze(2), deltas, 0).to(at::kFloat)};
}

Tensor counted_regions(const RegionTargets& targets, const Tensor& priorities, const Spec& spec) {
  const SamplingSpec& sampling = spec.regions;
  if (spec.ohem) {
    const Tensor is_either = targets.is_foreground | targets.is_background;
    return is_either & ranks_among(is_either, priorities.nan_to_num(INFINITY)).lt(sampling.count);
  }
  // If there is too little foreground, the background fills the rest of the count.
  const auto most_objects =
      static_cast<int64_t>(std::llround(sampling.foreground_share * static_cast<double>(sampling.count)));
  const Tensor objects = targets.is_foreground & ranks_among(targets.is_foreground, priorities).lt(most_objects);
  return objects | (targets.is_background &
                    ranks_among(targets.is_background, priorities).lt(sampling.count - objects.sum(1, true)));
}

}  // namespace candor::detect::rfcn
