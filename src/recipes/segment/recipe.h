#pragma once

#include "engine/recipe.h"

namespace candor::segment {

const Recipe& recipe();

}  // namespace candor::segment
