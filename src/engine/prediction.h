#pragma once

#include "engine/recipe.h"

namespace candor {

// For a recipe's predict(): evaluates `samples`, reports what that finds, and has `text_of` put each prediction into
// words. Throws what evaluate() throws.
Predictions predict_each(const ValidationSet& samples, const Request& request, const Model& model,
                         const nn::StepContext& context, std::string (*text_of)(const Json& prediction));

}  // namespace candor
