#pragma once

#include "engine/recipe.h"

namespace candor::chat {

const Recipe& recipe();
Demo write_demo(const Path& folder);

}  // namespace candor::chat
