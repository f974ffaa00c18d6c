#pragma once

#include <map>
#include <string>

#include "config/config.h"
#include "diag/finding.h"
#include "media/levels.h"
#include "recipes/segment/samples/sample.h"

namespace candor::segment {

// How intensities are normalised: by one range for the whole set, or by each image's own.
struct PixelRanges {
  // The values that become 0 and 1, by the name of the depth. Those of 8-bit images are 0 and 255.
  std::map<std::string, media::Range> ranges;
  bool is_per_image = false;  // then `ranges` is empty

  // For a new run, by --normalize or else by the samples, with a note that says which.
  static PixelRanges choose(const Samples& samples, const Config& config, Findings& findings);

  // For a trained model: warns of values that do not suit its ranges, and adds a range for a depth that has none.
  void extend(const Samples& samples, Findings& findings);

  // Pixels with no data become 0, and values are clipped at one whole range beyond either end.
  void normalise(media::Planes& image, const Facts& facts) const;
};

}  // namespace candor::segment
