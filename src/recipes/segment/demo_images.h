#pragma once

#include "formats/files.h"

namespace candor::segment {

struct DemoFolders {
  Path images;
  Path masks;
  Path faulty_masks;  // the same, but that one was saved with a soft brush
};

// Speckled scans of ten patients, each with a dark oval to find among dark streaks.
DemoFolders write_demo_images(const Path& folder);

}  // namespace candor::segment
