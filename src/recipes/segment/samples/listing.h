#pragma once

#include "diag/finding.h"
#include "recipes/segment/samples/sample.h"

// Finds samples, and decodes none. Each function throws Fault if what it is given cannot be opened.
namespace candor::segment {

struct Pairs {
  Samples samples;
  Samples test;  // those in a folder named test
};

// Images with their masks. `data` is a folder or an HDF5 file. Without `masks` they lie among the images, or else in a
// folder "masks" beside theirs.
Pairs list_pairs(const Path& data, const std::optional<Path>& masks, bool skip_bad, Findings& findings);

// The images in a file, a folder or an HDF5 file. Masks in a folder are passed over.
Samples list_images(const Path& input, Findings& findings);

// The same two, for HDF5: /images_P with /masks_P for each patient P, and /images with /masks.
Samples list_arrays(const Path& file, bool with_masks, bool skip_bad, Findings& findings);

}  // namespace candor::segment
