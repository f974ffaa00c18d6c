#pragma once

#include "engine/recipe.h"

namespace candor::segment {

// Images with their masks, in a folder or an HDF5 file. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::segment
