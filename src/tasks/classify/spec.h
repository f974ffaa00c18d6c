#pragma once

#include <array>
#include <string>
#include <vector>

#include "data/clips/crops.h"
#include "formats/json.h"

namespace candor::classify {

// The model sees (pixel - mean) / deviation, where a pixel is from 0 to 255.
struct PixelScale {
  std::array<double, 3> mean{};
  std::array<double, 3> deviation{};
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PixelScale, mean, deviation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClipShape, size, frames, stride)

// The description of an image or video classifier, apart from its backbone.
struct Spec {
  PixelScale pixels;
  ClipShape clip;
  std::vector<std::string> classes;  // empty if the weights came without names
  int64_t outputs = 0;
  int64_t channels = 3;     // 2 for optical flow
  std::string head = "fc";  // the name of the last linear layer
  bool is_still = false;    // it takes images, and its backbone has no time axis

  [[nodiscard]] std::string class_name(int64_t label) const {
    return label < std::ssize(classes) ? classes[label] : std::to_string(label);
  }
};

}  // namespace candor::classify
