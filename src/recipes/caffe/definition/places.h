#pragma once

#include <string>
#include <vector>

#include "formats/files.h"

namespace candor::caffe {

// The folders against which relative paths in a prototxt are resolved.
struct Places {
  Path working;              // empty means the current directory
  std::vector<Path> others;  // the folders of the files that refer to this one, nearest first

  // Returns the first candidate path that exists. If none does, it returns the one under `working`.
  [[nodiscard]] Path find(const std::string& text) const;
  // Returns the search folders for the paths that are written in `file`.
  [[nodiscard]] Places inside(const Path& file) const;
};

}  // namespace candor::caffe
