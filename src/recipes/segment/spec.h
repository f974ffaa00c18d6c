#pragma once

#include "formats/json_fwd.h"
#include "recipes/segment/samples/masks.h"
#include "recipes/segment/samples/pixels.h"

namespace candor::segment {

constexpr int kLargestSide = 8192;

struct Extent {
  int height = 112;
  int width = 144;
};

// All that is stored with the weights.
struct Spec {
  int channels = 1;
  int classes = 2;
  int width = 32;

  Extent size;
  bool is_tiled = false;  // images keep their size, and the model sees windows of `size`
  media::Filter filter = media::Filter::Cubic;
  PixelRanges pixels;
  Legend legend;  // with no values if the weights came from elsewhere

  std::vector<double> class_weights = {1, 1};
  double dice_weight = 0;
  // The class wins whose probability, divided by its handicap, is the highest.
  std::vector<double> handicaps = {1, 1};

  // What the model is shown of a sample. Both throw what reading throws.
  [[nodiscard]] Planes input_of(const Sample& sample) const;
  [[nodiscard]] Grid at_input_size(const Grid& labels) const;

  // The mask value of a class or, if none is known, its number.
  [[nodiscard]] std::string class_name(int label) const;

  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

}  // namespace candor::segment
