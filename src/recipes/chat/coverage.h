#pragma once

#include "recipes/chat/dialogue.h"

namespace candor::chat {

// Reports how much of the text the model never sees, as it is cut or unknown, and returns the counts.
// `chooses_words`: the flags made the vocabulary, so other flags would change it.
Json check_coverage(const Dialogue& dialogue, const Spec& spec, const Config& config, bool chooses_words,
                    Findings& findings);

}  // namespace candor::chat
