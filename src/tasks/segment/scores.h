#pragma once

#include "tasks/segment/evaluator.h"

namespace candor::segment {

// Added to the numerator and the denominator of the soft Dice, so that the loss is 0 when both masks are empty.
constexpr double kDiceSmoothing = 1;

// Returns an evaluator of the loss, and of the mean Dice and IoU over images and classes. A class that both masks lack
// scores 1.
std::unique_ptr<Evaluator> scoreboard(const Inference& inference);

// The Dice of the best constant prediction, which gives every pixel the same class.
Json baseline_of(const Samples& samples, const Spec& spec);

exhibit::Balance balance_of(const Samples& training, const Samples& validation, const Spec& spec);

}  // namespace candor::segment
