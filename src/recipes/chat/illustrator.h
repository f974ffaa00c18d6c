#pragma once

#include "engine/recipe.h"
#include "recipes/chat/dialogue.h"

namespace candor::chat {

const Illustrator& pair_illustrator();

// For Job::exhibits.
Json balance_of(const Examples& training, const Examples& validation, const Vocabulary& vocabulary);

}  // namespace candor::chat
