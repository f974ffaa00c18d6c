#pragma once

#include <string>
#include <vector>

#include "formats/files.h"

namespace candor::caffe {

// Where a path that a file names may start from.
struct Places {
  Path working;              // empty for the working folder itself
  std::vector<Path> others;  // the folders of the files that led here, the nearest first

  // The first that exists; if none does, the one from the working folder.
  [[nodiscard]] Path find(const std::string& text) const;
  // For the paths inside `file`.
  [[nodiscard]] Places inside(const Path& file) const;
};

}  // namespace candor::caffe
