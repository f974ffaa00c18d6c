#pragma once

#include "config/config.h"
#include "diag/finding.h"
#include "recipes/chat/flags.h"

namespace candor::chat {

void translate(Config& config, Findings& findings);

// If no corpus is named, looks for one in neuralconvo's usual folder.
void choose_corpus(Config& config);
double held_fraction(const Config& config);
void choose_training_defaults(Config& config, int64_t pairs, Findings& findings);

}  // namespace candor::chat
