#pragma once

#include "engine/recipe.h"

namespace candor::video {

const Recipe& recipe();

}  // namespace candor::video
