#pragma once

#include "engine/recipe.h"

namespace candor::chat {

const Recipe& recipe();

}  // namespace candor::chat
