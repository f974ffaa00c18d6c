#pragma once

#include <array>
#include <span>

#include "recipes/detect/samples/sample.h"

namespace candor::detect {

// The images are dealt into at most so many parts, for the variance of the score.
constexpr size_t kMostParts = 50;

struct ScoredBox {
  Box box;
  float score = 0;
};

struct AveragePrecision {
  double area = 0;   // VOC from 2010 on
  double voc07 = 0;  // at 11 recalls
  double coco = 0;   // at 101 recalls, and overlaps from 0.5 to 0.95
  double coco_50 = 0;
  double coco_75 = 0;
};

// The detections of one class, image by image.
class PrecisionCurve {
 public:
  // `found` is in the order of falling scores. Of equal scores, that of the lower `rank` counts first.
  // `part` is the image's group, for area_without().
  void add_image(std::span<const Object> objects, std::span<const ScoredBox> found, int64_t rank, size_t part = 0);

  [[nodiscard]] int64_t objects() const { return objects_; }
  // Nothing if there is no plain object to find.
  [[nodiscard]] std::optional<AveragePrecision> average();
  // After average(): the area as if one part of the images were not there. Nothing if that leaves no object.
  [[nodiscard]] std::optional<double> area_without(size_t part) const;
  // After average(): by VOC's rule, the best precision at each hundredth of recall or beyond, from 0 to 1.
  [[nodiscard]] std::vector<double> by_recall() const;

 private:
  static constexpr size_t kCocoOverlaps = 10;
  enum class Verdict : std::uint8_t { Neither, True, False };

  struct Entry {
    int64_t rank = 0;
    float score = 0;
    std::array<Verdict, kCocoOverlaps + 1> verdicts{};  // VOC's is the last
    uint8_t part = 0;
  };

  static Verdict by_voc(std::span<const Object> objects, const Box& box, std::vector<bool>& is_taken);
  static Verdict by_coco(std::span<const Object> objects, const Box& box, double least, std::vector<bool>& is_taken);
  // After each true detection, the best precision from there on.
  [[nodiscard]] std::vector<double> envelope(size_t rule, std::optional<size_t> without_part = {}) const;

  std::vector<Entry> entries_;
  int64_t objects_ = 0;
  std::array<int64_t, kMostParts> objects_by_part_{};
};

}  // namespace candor::detect
