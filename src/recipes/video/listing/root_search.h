#pragma once

#include <optional>
#include <span>

#include "recipes/video/listing/annotations.h"

namespace candor::video {

struct BetterRoot {
  Path path;
  bool has_all = false;
};

// The folder a little below, above or beside `start` that holds the most of `sample`, if any holds some.
std::optional<BetterRoot> search_for_root(const Path& start, std::span<const Entry* const> sample);

}  // namespace candor::video
