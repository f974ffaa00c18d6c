#pragma once

#include "media/raster.h"

namespace candor::segment {

// The ways in which tools store a mask.

struct MaskForm {
  bool is_one_hot = false;
  bool is_corrected = false;  // as Job::has_corrected_samples
};

// Leaves the raster with no alpha, and with 0 for the background where its file tells which that is. Planes that are
// one-hot, unless they are three and could be colours, become one. Doing this twice changes nothing.
MaskForm to_plain_mask(media::Raster& raster);

}  // namespace candor::segment
