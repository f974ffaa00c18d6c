#pragma once

#include "engine/recipe.h"
#include "recipes/chat/search.h"
#include "recipes/chat/spec.h"

namespace candor::chat {

// A row for each prompt. It may not outlive the model or the context, and throws Fault: non-finite or interrupted.
Advance start_replies(const Model& model, const std::vector<Tokens>& prompts, const Reading& reading,
                      const nn::StepContext& context);

// The greedy one.
Search default_search(const Reading& reading);

// Answers each of `inputs`, and draws by the context's Rng.
Predictions predict(const Request& request, const Spec& spec, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);

}  // namespace candor::chat
