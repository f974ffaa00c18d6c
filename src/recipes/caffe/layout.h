#pragma once

#include "engine/recipe.h"

namespace candor::caffe {

// A solver or, failing that, a net. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::caffe
