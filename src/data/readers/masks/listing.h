#pragma once

#include <optional>

#include "data/masks/sample.h"
#include "data/readers/layout.h"
#include "diag/finding.h"
#include "formats/files.h"

// Lists samples without decoding them. Each function throws Fault if its input cannot be opened.
namespace candor::segment {

struct Pairs {
  Samples samples;
  Samples test;  // those in a folder named test
};

// Pairs images with their masks. `data` is a folder or an HDF5 file. Without `masks`, the masks are among the images,
// or else in a sibling folder named "masks".
Pairs list_pairs(const Path& data, const std::optional<Path>& masks, bool skip_bad, Findings& findings);

// Lists the images in a file, a folder or an HDF5 file. Masks in a folder are skipped.
Samples list_images(const Path& input, Findings& findings);

// Lists an HDF5 file: /images_P with /masks_P for each patient P, and /images with /masks.
Samples list_arrays(const Path& file, bool with_masks, bool skip_bad, Findings& findings);

// Detects images with masks, in a folder or an HDF5 file. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::segment
