#pragma once

#include <optional>

#include "ops/rng.h"
#include "recipes/segment/samples/masks.h"

namespace candor::segment {

// Where a window of height x width looks in a picture. Beyond its edges, the picture is mirrored.
struct Pose {
  int height = 0;
  int width = 0;
  int top = 0;
  int left = 0;
  bool flips_across = false;
  bool flips_down = false;
  double degrees = 0;    // about the window's centre
  media::Planes shifts;  // none, or [2, height, width] in pixels
};

struct Augmentation {
  bool flips_across = true;
  bool flips_down = true;
  double most_degrees = 0;
  double elastic_pixels = 0;  // the deviation of the shifts

  // A window anywhere in a picture of that size.
  [[nodiscard]] Pose draw(int height, int width, int picture_height, int picture_width, Rng rng) const;
};

// A part of a picture.
struct Crop {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;
  int picture_height = 0;
  int picture_width = 0;

  // One that holds all the pixels that the window sees.
  static Crop around(const Pose& pose, int picture_height, int picture_width);
};

// Both are bilinear: of the four nearest classes, the one with the most weight wins. With a crop, only that part
// of the picture is given.
media::Planes warped(const media::Planes& picture, const Pose& pose, const std::optional<Crop>& crop = {});
Grid warped(const Grid& classes, const Pose& pose, const std::optional<Crop>& crop = {});

}  // namespace candor::segment
