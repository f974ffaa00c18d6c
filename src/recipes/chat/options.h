#pragma once

#include "config/config.h"
#include "diag/finding.h"

namespace candor::chat {

const OptionTable& options();
void translate(Config& config, Findings& findings);

// Where neuralconvo keeps it, unless one is named.
void choose_corpus(Config& config);
double held_fraction(const Config& config);
void choose_training_defaults(Config& config, int64_t pairs, Findings& findings);
// For the commands that they do not apply to.
void note_reply_flags(const Config& config, Findings& findings);
// Whether `predict` draws its replies at random.
bool samples_replies(const Config& config);

}  // namespace candor::chat
