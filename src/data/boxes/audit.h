#pragma once

#include "data/boxes/sample.h"

namespace candor::detect {

// Decodes each image and checks its annotation against it. Images and boxes that are at fault are left out.
// What the images hold is cached under `scope`, which names the data. Annotations are never cached.
void audit_images(Samples& samples, const Path& scope, int threads, const Faults& faults);

// Throws Fault: sample-changed, if the image's pixels differ from those that were audited.
void require_as_audited(const BoxSample& sample);

}  // namespace candor::detect
