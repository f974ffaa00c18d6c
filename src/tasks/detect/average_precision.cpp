#include "tasks/detect/average_precision.h"

#include <cmath>
#include <numeric>

namespace candor::detect {

PrecisionCurve::Match PrecisionCurve::by_voc(std::span<const Object> objects, const Box& box,
                                             std::vector<bool>& is_taken) {
  double best = 0.5;
  std::optional<size_t> nearest;
  bool is_in_crowd = false;
  for (size_t k = 0; k < objects.size(); ++k) {
    const double match = objects[k].match(box);
    if (objects[k].kind == Object::Kind::Crowd) {
      is_in_crowd = is_in_crowd || match > 0.5;
    } else if (match > best) {
      best = match;
      nearest = k;
    }
  }
  if (!nearest) return is_in_crowd ? Match::Neither : Match::False;
  if (!objects[*nearest].is_plain()) return Match::Neither;
  if (is_taken[*nearest]) return Match::False;
  is_taken[*nearest] = true;
  return Match::True;
}

// Unlike VOC, COCO skips the objects that are matched already, and prefers a plain object to an ignored one.
PrecisionCurve::Match PrecisionCurve::by_coco(std::span<const Object> objects, const Box& box, double least,
                                              std::vector<bool>& is_taken) {
  for (const bool among_plain : {true, false}) {
    std::optional<size_t> nearest;
    for (size_t k = 0; k < objects.size(); ++k) {
      if (objects[k].is_plain() != among_plain || is_taken[k] || objects[k].match(box) < least) continue;
      least = objects[k].match(box);
      nearest = k;
    }
    if (!nearest) continue;
    is_taken[*nearest] = objects[*nearest].kind != Object::Kind::Crowd;
    return among_plain ? Match::True : Match::Neither;
  }
  return Match::False;
}

void PrecisionCurve::add_image(std::span<const Object> objects, std::span<const ScoredBox> found, int64_t rank,
                               size_t part) {
  constexpr size_t kMostForCoco = 100;
  objects_ += std::ranges::count_if(objects, &Object::is_plain);
  objects_by_part_.at(part) += std::ranges::count_if(objects, &Object::is_plain);
  const size_t first = entries_.size();
  std::vector<bool> is_taken(objects.size());
  for (const ScoredBox& each : found) {
    entries_.push_back({.rank = rank, .score = each.score, .part = static_cast<uint8_t>(part)});
    entries_.back().matches.back() = by_voc(objects, each.box, is_taken);
  }
  for (size_t rule = 0; rule < kCocoOverlaps; ++rule) {
    const double least = rule + 1 == kCocoOverlaps ? 0.95 : 0.5 + (static_cast<double>(rule) * ((0.95 - 0.5) / 9));
    is_taken.assign(objects.size(), false);
    for (size_t i = 0; i < std::min(found.size(), kMostForCoco); ++i)
      entries_[first + i].matches[rule] = by_coco(objects, found[i].box, least, is_taken);
  }
}

std::vector<double> PrecisionCurve::envelope(size_t rule, std::optional<size_t> without_part) const {
  std::vector<double> precisions;
  double counted = 0;
  for (const Entry& entry : entries_) {
    if (entry.part == without_part) continue;
    counted += entry.matches[rule] == Match::Neither ? 0 : 1;
    if (entry.matches[rule] == Match::True) precisions.push_back(static_cast<double>(precisions.size() + 1) / counted);
  }
  for (size_t i = precisions.size(); i > 1; --i) precisions[i - 2] = std::max(precisions[i - 2], precisions[i - 1]);
  return precisions;
}

std::optional<AveragePrecision> PrecisionCurve::average() {
  if (objects_ == 0) return std::nullopt;
  std::ranges::stable_sort(entries_, [](const Entry& a, const Entry& b) {
    return a.score != b.score ? a.score > b.score : a.rank < b.rank;
  });
  const auto total = static_cast<double>(objects_);
  const std::vector<double> voc = envelope(kCocoOverlaps);
  AveragePrecision result{.area = std::accumulate(voc.begin(), voc.end(), 0.0) / total};
  for (int64_t tenths = 0; tenths <= 10; ++tenths) {
    const int64_t needed = std::max<int64_t>(((tenths * objects_) + 9) / 10, 1);  // in whole numbers, so 3 of 10 is 0.3
    if (needed <= std::ssize(voc)) result.voc07 += voc[needed - 1];
  }
  result.voc07 /= 11;

  std::array<double, kCocoOverlaps> sums{};
  for (size_t rule = 0; rule < kCocoOverlaps; ++rule) {
    const std::vector<double> precisions = envelope(rule);
    // COCO's recalls are inexact, and its published figures depend on that.
    for (size_t hundredths = 0, i = 0; hundredths <= 100; ++hundredths) {
      while (i < precisions.size() && static_cast<double>(i + 1) / total < static_cast<double>(hundredths) * 0.01) ++i;
      if (i < precisions.size()) sums[rule] += precisions[i];
    }
  }
  result.coco = std::accumulate(sums.begin(), sums.end(), 0.0) / (101 * kCocoOverlaps);
  result.coco_50 = sums[0] / 101;
  result.coco_75 = sums[5] / 101;
  return result;
}

std::optional<double> PrecisionCurve::area_without(size_t part) const {
  const int64_t objects = objects_ - objects_by_part_.at(part);
  if (objects == 0) return std::nullopt;
  const std::vector<double> voc = envelope(kCocoOverlaps, part);
  return std::accumulate(voc.begin(), voc.end(), 0.0) / static_cast<double>(objects);
}

std::vector<double> PrecisionCurve::by_recall() const {
  const std::vector<double> voc = envelope(kCocoOverlaps);
  std::vector<double> precisions;
  for (int64_t hundredths = 0; hundredths <= 100; ++hundredths) {
    const int64_t needed = std::max<int64_t>(((hundredths * objects_) + 99) / 100, 1);
    precisions.push_back(needed <= std::ssize(voc) ? std::round(voc[needed - 1] * 1e3) / 1e3 : 0);
  }
  return precisions;
}

}  // namespace candor::detect
