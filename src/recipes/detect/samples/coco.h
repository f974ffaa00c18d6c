#pragma once

#include "recipes/detect/samples/sample.h"

namespace candor::detect {

// Adds the images of a COCO JSON file. With no `images`, their folder is looked for near the file.
// Throws Fault: file-missing, file-unreadable or file-malformed.
void list_coco(const Path& file, const std::optional<Path>& images, Listing& listing, const Faults& faults);

}  // namespace candor::detect
