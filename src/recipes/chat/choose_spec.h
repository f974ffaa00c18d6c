#pragma once

#include "config/config.h"
#include "diag/finding.h"
#include "recipes/chat/spec.h"

namespace candor::chat {

// Puts the flags that were typed into `spec`; its vocabulary stays.
void take_model_flags(const Config& config, Spec& spec);

// The same for the spec of trained weights, whose sizes can't change. `may_grow`: words may be added.
void fit_flags_to_weights(const Config& config, const Origin& weights, bool may_grow, Spec& spec, Findings& findings);

}  // namespace candor::chat
