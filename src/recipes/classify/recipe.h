#pragma once

#include "engine/recipe.h"

namespace candor::classify {

const Recipe& recipe();
Demo write_demo(const Path& folder);

}  // namespace candor::classify
