#pragma once

#include "engine/recipe.h"

namespace candor::detect {

const Recipe& recipe();

}  // namespace candor::detect
