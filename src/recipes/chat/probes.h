#pragma once

#include "recipes/chat/dialogue.h"

// A perplexity can look good while every reply is "I don't know". So a trained model answers a few prompts.
namespace candor::chat {

// Pairs with different prompts, spread over `preferred`, and over `others` if those are too few.
Examples choose_probes(const Examples& preferred, const Examples& others = {});

// A warning if `replies` are nearly all the same or stutter, and the corpus's own are not so.
std::optional<Finding> judge_replies(const Examples& probes, const std::vector<Tokens>& replies,
                                     const Vocabulary& vocabulary);

std::string transcript(const Examples& probes, const std::vector<Tokens>& replies, const Vocabulary& vocabulary);

}  // namespace candor::chat
