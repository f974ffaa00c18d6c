#include "tasks/detect/rfcn/anchors.h"

namespace candor::detect::rfcn {
namespace {

// The cells along one axis at which an anchor lies inside the image.
struct Cells {
  Cells(double low, double high, int length)
      : first(std::max<int64_t>(0, std::ceil(-low / kStride))), last(std::floor((length - 1 - high) / kStride)) {}

  [[nodiscard]] int64_t nearest(double shift) const {
    return std::clamp<int64_t>(std::llround(shift / kStride), first, last);
  }

  int64_t first, last;
};

std::vector<AnchorTarget> anchors_inside(std::span<const Box> anchors, Size image) {
  std::vector<AnchorTarget> inside;
  for (int64_t index = 0; const Box& anchor : anchors) {
    const Cells rows(anchor.y1, anchor.y2, image.height);
    const Cells columns(anchor.x1, anchor.x2, image.width);
    for (int64_t row = rows.first; row <= rows.last; ++row) {
      for (int64_t column = columns.first; column <= columns.last; ++column) inside.push_back({row, column, index});
    }
    ++index;
  }
  return inside;
}

// A box on a difficult object or in a crowd is not sampled as background.
bool is_ignored(const Box& box, std::span<const Object> objects) {
  return std::ranges::any_of(objects,
                             [&](const Object& object) { return !object.is_plain() && object.match(box) >= 0.5; });
}

// Keeps a random subset of each. If there is too little foreground, the background fills the rest of the count.
void subsample_to_batch(const SamplingSpec& sampling, std::vector<size_t>& foreground, std::vector<size_t>& background,
                        Rng rng) {
  const auto keep = [&](std::vector<size_t>& all, size_t most) {
    rng.shuffle(all);
    all.resize(std::min(all.size(), most));
  };
  keep(foreground, std::llround(sampling.foreground_share * static_cast<double>(sampling.count)));
  keep(background, sampling.count - foreground.size());
}

}  // namespace

std::vector<Box> anchors_of(const Spec& spec) {
  constexpr double kCentre = (kStride - 1) / 2.0;
  std::vector<Box> anchors;
  for (const double ratio : spec.anchor_ratios) {
    const double width = std::max(1.0, std::nearbyint(kStride / std::sqrt(ratio)));
    const double height = std::max(1.0, std::nearbyint(width * ratio));
    for (const double scale : spec.anchor_scales) {
      const double across = (std::max(1.0, width * scale) - 1) / 2;
      const double down = (std::max(1.0, height * scale) - 1) / 2;
      anchors.push_back({kCentre - across, kCentre - down, kCentre + across, kCentre + down});
    }
  }
  return anchors;
}

Box anchor_at(const Box& anchor, int64_t row, int64_t column) {
  const auto x = static_cast<double>(column * kStride);
  const auto y = static_cast<double>(row * kStride);
  return {anchor.x1 + x, anchor.y1 + y, anchor.x2 + x, anchor.y2 + y};
}

double best_anchor_overlap(const Box& box, std::span<const Box> anchors, Size image) {
  double best = 0;
  for (const Box& anchor : anchors) {
    const Cells rows(anchor.y1, anchor.y2, image.height);
    const Cells columns(anchor.x1, anchor.x2, image.width);
    if (rows.first > rows.last || columns.first > columns.last) continue;
    best = std::max(best, iou(box, anchor_at(anchor, rows.nearest((box.y1 + box.y2 - anchor.y1 - anchor.y2) / 2),
                                             columns.nearest((box.x1 + box.x2 - anchor.x1 - anchor.x2) / 2))));
  }
  return best;
}

std::vector<AnchorTarget> sample_anchors(std::span<const Object> objects, Size image, const Spec& spec, Rng rng) {
  const std::vector<Box> anchors = anchors_of(spec);
  const std::vector<AnchorTarget> inside = anchors_inside(anchors, image);
  std::vector<double> objects_best;
  for (const Object& object : objects) objects_best.push_back(best_anchor_overlap(object.box, anchors, image));

  std::vector<size_t> foreground;
  std::vector<size_t> background;
  std::vector<const Object*> nearest(inside.size());
  for (size_t i = 0; i < inside.size(); ++i) {
    const Box box = anchor_at(anchors[inside[i].anchor], inside[i].row, inside[i].column);
    double best = 0;
    bool is_some_best = false;
    for (size_t k = 0; k < objects.size(); ++k) {
      const double own = objects[k].is_plain() ? iou(box, objects[k].box) : 0;
      if (own == 0) continue;  // or every anchor would be the best one for an object that overlaps none
      is_some_best = is_some_best || own >= objects_best[k] * (1 - 1e-9);
      if (own > best) std::tie(best, nearest[i]) = std::pair(own, &objects[k]);
    }
    if (is_some_best || (best > 0 && best >= spec.anchors.foreground_overlap)) {
      foreground.push_back(i);
    } else if (best < spec.anchors.background_overlap && !is_ignored(box, objects)) {
      background.push_back(i);
    }
  }

  subsample_to_batch(spec.anchors, foreground, background, rng);
  std::vector<AnchorTarget> targets;
  for (const size_t i : foreground) {
    AnchorTarget& target = targets.emplace_back(inside[i]);
    target.is_object = true;
    target.deltas =
        spec.rpn_coder.encode(anchor_at(anchors[target.anchor], target.row, target.column), nearest[i]->box);
  }
  for (const size_t i : background) targets.push_back(inside[i]);
  return targets;
}

}  // namespace candor::detect::rfcn
