#pragma once

#include "recipes/video/listing/listing.h"

namespace candor::video {

// The clips of --video-path when there are no annotations: CLASS/CLIP, or train/CLASS/CLIP beside val/CLASS/CLIP.
// Fills the classes and the clips, not the counts. Throws Fault: file-missing, file-unreadable or no-samples.
Listing read_class_folders(const ListingRequest& request, Findings& findings);

}  // namespace candor::video
