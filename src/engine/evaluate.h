#pragma once

#include "engine/loader.h"
#include "engine/recipe.h"

namespace candor {

// Scores every sample once. All ranks share the work, and rank 0 gets the result. Throws Fault: interrupted, and what
// the loader throws.
Evaluation evaluate(const Model& model, const ValidationSet& samples, const Machine& machine,
                    const nn::StepContext& context);

// The same with no other rank.
Evaluation evaluate_alone(const Model& model, const ValidationSet& samples, const Machine& machine,
                          const nn::StepContext& context);

// The same on the first batch alone, for a rehearsal. Returns the share of the samples that it took.
double evaluate_first_batch(const Model& model, const ValidationSet& samples, const Machine& machine,
                            const nn::StepContext& context);

// Warns unless the score's whole interval, or the score itself if it has none, is better than `baseline`.
// `side` is "validation" or "training".
void compare_with_baseline(const Metric& metric, const Evaluation& scores, const Json& baseline, std::string_view side,
                           Findings& findings);

// "accuracy 0.871, loss 0.412".
std::string metrics_text(const Json& metrics);

}  // namespace candor
