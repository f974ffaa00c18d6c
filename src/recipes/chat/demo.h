#pragma once

#include "formats/files.h"

namespace candor::chat {

struct DemoFiles {
  Path pairs;
  Path faulty_pairs;  // one line has spaces in place of its tab
};

// Questions about where things are kept, whose answers follow from their words.
DemoFiles write_demo_pairs(const Path& folder);

}  // namespace candor::chat
