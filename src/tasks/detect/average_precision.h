#pragma once

#include <array>
#include <span>

#include "data/boxes/sample.h"

namespace candor::detect {

// The jackknife divides the images into at most this many parts.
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

// The precision-recall curve of one class.
class PrecisionCurve {
 public:
  // `found` is in the order of falling scores. Of equal scores, that of the lower `rank` counts first.
  // `part` is the image's group, for area_without().
  void add_image(std::span<const Object> objects, std::span<const ScoredBox> found, int64_t rank, size_t part = 0);

  [[nodiscard]] int64_t objects() const { return objects_; }
  // Returns nothing if there is no plain object to find.
  [[nodiscard]] std::optional<AveragePrecision> average();
  // Call these two after average(). The first returns the area without one part of the images, if any object is left.
  [[nodiscard]] std::optional<double> area_without(size_t part) const;
  // Returns VOC's interpolated precision at each hundredth of recall, from 0 to 1.
  [[nodiscard]] std::vector<double> by_recall() const;

 private:
  static constexpr size_t kCocoOverlaps = 10;
  enum class Match : std::uint8_t { Neither, True, False };

  struct Entry {
    int64_t rank = 0;
    float score = 0;
    std::array<Match, kCocoOverlaps + 1> matches{};  // VOC's is the last
    uint8_t part = 0;
  };

  static Match by_voc(std::span<const Object> objects, const Box& box, std::vector<bool>& is_taken);
  static Match by_coco(std::span<const Object> objects, const Box& box, double least, std::vector<bool>& is_taken);
  // Returns the interpolated precision at each true positive, which is the best at that recall or a higher one.
  [[nodiscard]] std::vector<double> envelope(size_t rule, std::optional<size_t> without_part = {}) const;

  std::vector<Entry> entries_;
  int64_t objects_ = 0;
  std::array<int64_t, kMostParts> objects_by_part_{};
};

}  // namespace candor::detect
