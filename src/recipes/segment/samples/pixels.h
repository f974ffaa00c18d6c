#pragma once

#include <array>

#include "diag/finding.h"
#include "recipes/segment/samples/sample.h"

// From the values in an image's file to those that a model takes.
namespace candor::segment {

using media::Planes;

// Looks a palette up, drops alpha, and makes one plane of three that are equal.
Planes colours_of(media::Raster raster);

// The values that become 0 and 1. Those of 8-bit images are always 0 and 255.
struct PixelRanges {
  using Range = std::array<float, 2>;

  // By the name of the depth.
  std::map<std::string, Range> ranges;

  [[nodiscard]] Range of(media::Depth depth) const;
  // Takes a range from the samples for each depth that has none yet. With `is_settled`, the model was trained with what
  // is here, and values that do not suit it get a warning.
  void learn(const Samples& samples, bool is_settled, Findings& findings);
};

// The sample's image from 0 to 1, with grey repeated or colour mixed to make `channels`.
// Throws Fault, also if it is no longer what the audit saw.
Planes read_image(const Sample& sample, int channels, const PixelRanges& ranges);

Fault changed_since_audit(const Source& source);

}  // namespace candor::segment
