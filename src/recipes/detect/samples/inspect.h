#pragma once

#include "recipes/detect/samples/sample.h"

namespace candor::detect {

// Decodes each image, and holds its annotation against it. Images and boxes that are at fault are left out.
// Annotations are never cached. `scope` names the data, for the cache of what the images hold.
void inspect(Samples& samples, const Path& scope, int threads, const Faults& faults);

// Throws Fault: sample-changed.
void require_as_inspected(const Sample& sample);

// Warns of images that are in a set twice, or on both sides.
void check_copies(const Samples& training, const Samples& validation, Findings& findings);

}  // namespace candor::detect
