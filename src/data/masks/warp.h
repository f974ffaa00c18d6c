#pragma once

#include <optional>

#include "data/masks/masks.h"
#include "ops/rng.h"

namespace candor::segment {

// The position and transform of a height x width window in an image. The image is reflected beyond its edges.
struct Pose {
  int height = 0;
  int width = 0;
  int top = 0;
  int left = 0;
  bool flips_across = false;
  bool flips_down = false;
  double degrees = 0;        // about the window's centre
  media::FloatImage shifts;  // elastic displacements in pixels, [2, height, width], or empty
};

struct Augmentation {
  bool flips_across = true;
  bool flips_down = true;
  double most_degrees = 0;
  double elastic_pixels = 0;  // the standard deviation of the elastic displacements

  // Returns a random window in an image of the given size.
  [[nodiscard]] Pose draw(int height, int width, int image_height, int image_width, Rng rng) const;
};

// A rectangle within an image.
struct Crop {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;
  int image_height = 0;
  int image_width = 0;

  // Returns a crop that holds all the pixels that the window reads.
  static Crop around(const Pose& pose, int image_height, int image_width);
};

// Both sample bilinearly. For a mask, the class with the most weight among the four neighbours wins. With a crop, the
// input is only that part of the image.
media::FloatImage warped(const media::FloatImage& image, const Pose& pose, const std::optional<Crop>& crop = {});
Grid warped(const Grid& classes, const Pose& pose, const std::optional<Crop>& crop = {});

}  // namespace candor::segment
