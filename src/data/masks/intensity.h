#pragma once

#include <map>
#include <string>

#include "config/config.h"
#include "data/masks/sample.h"
#include "diag/finding.h"
#include "media/levels.h"

namespace candor::segment {

// How intensities are normalised: by one range for the whole set, or by each image's own.
struct PixelRanges {
  // The values that map to 0 and 1, keyed by the name of the bit depth. For 8-bit images they are 0 and 255.
  std::map<std::string, media::Range> ranges;
  bool is_per_image = false;  // then `ranges` is empty

  // Chooses the ranges for a new run, from --normalize or else from the samples, and adds a note on the choice.
  static PixelRanges choose(const Samples& samples, const Config& config, Findings& findings);

  // For a trained model: warns of values that do not suit its ranges, and adds a range for a depth that has none.
  void extend(const Samples& samples, Findings& findings);

  // No-data pixels become 0, and the result is clipped to [-1, 2].
  void normalise(media::FloatImage& image, const Facts& facts) const;
};

}  // namespace candor::segment
