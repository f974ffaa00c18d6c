#pragma once

#include "engine/recipe.h"

namespace candor::chat {

// Cornell's two files, or a table of prompts and replies. Throws Fault: layout-unknown.
std::optional<Layout> recognise_layout(const Path& path);

}  // namespace candor::chat
