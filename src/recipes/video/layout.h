#pragma once

#include "engine/recipe.h"

namespace candor::video {

// Class folders of clips, or annotations with the clips beside them. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::video
