#pragma once

#include "formats/files.h"

namespace candor::video {

struct DemoFiles {
  Path clips;
  Path annotations;
  Path faulty_annotations;  // the same, with an empty name before the labels
};

// Small videos of four kinds of motion. Throws Fault: write-failed or feature-missing.
DemoFiles write_demo_clips(const Path& folder);

}  // namespace candor::video
