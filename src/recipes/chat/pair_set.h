#pragma once

#include "engine/recipe.h"
#include "recipes/chat/dialogue.h"

namespace candor::chat {

constexpr const char* kTranscriptFile = "replies.txt";

// For training and for scoring alike. Scoring ends with greedy replies to `probes`, if there are any.
std::shared_ptr<const ValidationSet> pair_set(Examples examples, std::shared_ptr<const Spec> spec, int64_t batch_size,
                                              Examples probes = {});

// Of a set that pair_set() made.
const Examples& examples_of(const Dataset& set);

}  // namespace candor::chat
