#pragma once

#include "data/dialogues/dialogue.h"
#include "formats/exhibits.h"

// A perplexity can look good while every reply is "I don't know". So a trained model answers a few prompts.
namespace candor::generate {

// Chooses pairs with different prompts, spread over `preferred`, and over `others` if those are too few.
Examples choose_probes(const Examples& preferred, const Examples& others = {});

// Returns a warning if `replies` are nearly all the same or repeat one word, unless the corpus's own replies do too.
std::optional<Finding> judge_replies(const Examples& probes, const std::vector<Tokens>& replies,
                                     const Vocabulary& vocabulary);

std::string transcript(std::span<const exhibit::Reply> replies);

}  // namespace candor::generate
