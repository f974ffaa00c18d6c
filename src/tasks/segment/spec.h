#pragma once

#include "data/masks/masks.h"
#include "formats/json_fwd.h"

namespace candor::segment {

constexpr int kLargestSide = 8192;

struct Extent {
  int height = 112;
  int width = 144;
};

// The description of the model that is stored with its weights.
struct Spec {
  int channels = 1;
  int classes = 2;
  int width = 32;

  Extent size;
  bool is_tiled = false;  // images keep their size, and the model sees windows of `size`
  media::Filter filter = media::Filter::Cubic;
  PixelRanges pixels;
  LabelMap label_map;  // with no values if the weights came from elsewhere

  std::vector<double> class_weights = {1, 1};
  double dice_weight = 0;
  // Each class's probability is divided by its threshold before the argmax.
  std::vector<double> class_thresholds = {1, 1};

  // These give a sample's image and labels at the model's input size. input_of() throws what reading throws.
  [[nodiscard]] FloatImage input_of(const MaskSample& sample) const;
  [[nodiscard]] Grid at_input_size(const Grid& labels) const;

  // The mask value of a class or, if none is known, its number.
  [[nodiscard]] std::string class_name(int label) const;

  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

}  // namespace candor::segment
