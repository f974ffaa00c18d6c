#pragma once

#include "engine/recipe.h"

namespace candor::detect {

// A VOC folder, a VOCdevkit, or COCO files. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::detect
