#pragma once

#include <optional>

#include "recipes/detect/samples/sample.h"

namespace candor::detect {

// Turns each sample's `file_name` into the path of its image: in `folder`, or else in one of the usual places near the
// COCO `file`. A path from another machine loses its leading folders. Throws Fault: file-missing.
void locate_images(const Path& file, const std::optional<Path>& folder, Samples& samples, const Faults& faults);

}  // namespace candor::detect
