#include "recipes/detect/regions.h"

#include <ATen/ops/full.h>

#include "ops/boxes.h"
#include "recipes/detect/anchors.h"
#include "recipes/detect/quota.h"

namespace candor::detect {

Tensor padded_boxes(std::span<const Box> boxes, int64_t rows) {
  Tensor padded = at::full({rows, 4}, NAN, at::kFloat);
  for (auto* out = padded.data_ptr<float>(); const Box& box : boxes) {
    for (const double value : {box.x1, box.y1, box.x2, box.y2}) *out++ = static_cast<float>(value);
  }
  return padded;
}

std::vector<Box> boxes_from(const Tensor& padded) {
  std::vector<Box> boxes;
  const auto rows = padded.accessor<float, 2>();
  for (int64_t i = 0; i < rows.size(0) && !std::isnan(rows[i][0]); ++i)
    boxes.push_back({rows[i][0], rows[i][1], rows[i][2], rows[i][3]});
  return boxes;
}

std::vector<size_t> suppress(std::span<const Box> boxes, int64_t rows, double threshold, int64_t most,
                             const nn::StepContext& context) {
  const Tensor survives =
      ops::survivors(context.at("nms"), padded_boxes(boxes, rows).to(context.device), threshold, most).cpu();
  const auto* flags = survives.const_data_ptr<float>();
  std::vector<size_t> kept;
  for (size_t i = 0; i < boxes.size(); ++i) {
    if (flags[i] != 0) kept.push_back(i);
  }
  return kept;
}

Proposals propose(const Tensor& answers, const Frame& frame, const Spec& spec, const nn::StepContext& context) {
  const Proposing& rules = context.training ? spec.training : spec.testing;
  const std::vector<Box> anchors = anchors_of(spec);
  const auto* values = answers.const_data_ptr<float>();
  const int64_t columns = answers.size(1);
  const int64_t count = std::ssize(anchors);

  std::vector<std::pair<float, int64_t>> ranked;
  for (int64_t row = 0; row < answers.size(0) && row * kStride < frame.size.height; ++row) {
    for (int64_t column = 0; column < columns && column * kStride < frame.size.width; ++column) {
      for (int64_t index = ((row * columns) + column) * count, end = index + count; index < end; ++index) {
        const float* own = values + (index * kAnchorOutputs);
        if (std::isfinite(own[0] + own[1] + own[2] + own[3] + own[4] + own[5]))
          ranked.emplace_back(own[0] - own[1], index);
      }
    }
  }
  std::ranges::sort(ranked);

  Proposals candidates;
  for (const auto& [deficit, index] : ranked) {
    if (std::ssize(candidates.boxes) == rules.candidates) break;
    const Box anchor = anchor_at(anchors[index % count], index / count / columns, index / count % columns);
    const Box box = spec.rpn_coding.decode(anchor, values + (index * kAnchorOutputs) + 2)
                        .clipped(frame.size.width, frame.size.height);
    if (std::min(box.width(), box.height()) < rules.min_size * frame.zoom) continue;
    candidates.boxes.push_back(box);
    candidates.margins.push_back(-deficit);
  }
  Proposals kept;
  for (const size_t i : suppress(candidates.boxes, rules.candidates, rules.nms, rules.kept, context)) {
    kept.boxes.push_back(candidates.boxes[i]);
    kept.margins.push_back(candidates.margins[i]);
  }
  return kept;
}

RegionTargets match_regions(std::span<const Box> regions, std::span<const Object> objects, const Tensor& overlaps,
                            const Spec& spec) {
  RegionTargets targets{.labels = std::vector<int64_t>(regions.size()), .deltas = std::vector<Deltas>(regions.size())};
  std::vector<size_t> distant;
  const auto table = overlaps.accessor<float, 2>();
  for (size_t i = 0; i < regions.size(); ++i) {
    const Object* nearest = nullptr;
    float best = 0;
    for (size_t k = 0; k < objects.size(); ++k) {
      if (objects[k].is_plain() && table[i][k] > best) std::tie(best, nearest) = std::pair(table[i][k], &objects[k]);
    }
    if (nearest != nullptr && best >= spec.regions.foreground_overlap) {
      targets.foreground.push_back(i);
      targets.labels[i] = nearest->label;
      targets.deltas[i] = spec.head_coding.encode(regions[i], nearest->box);
    } else if (best < spec.regions.background_overlap && !is_excused(regions[i], objects)) {
      (best >= spec.regions.least_overlap ? targets.background : distant).push_back(i);
    }
  }
  // Or an image with no objects would teach the head nothing.
  if (targets.background.empty()) targets.background = std::move(distant);
  return targets;
}

std::vector<size_t> counted_regions(RegionTargets targets, const float* losses, const Spec& spec, Rng rng) {
  if (!spec.ohem) fill_quota(spec.regions, targets.foreground, targets.background, rng);
  std::vector<size_t> counted = std::move(targets.foreground);
  counted.insert(counted.end(), targets.background.begin(), targets.background.end());
  if (std::ssize(counted) <= spec.regions.count) return counted;
  std::ranges::stable_sort(counted, std::greater(),
                           [&](size_t i) { return std::isnan(losses[i]) ? INFINITY : losses[i]; });
  counted.resize(spec.regions.count);
  return counted;
}

}  // namespace candor::detect
