#pragma once

#include "recipes/detect/answer.h"

namespace candor::detect {

// Of the detections that the report draws.
constexpr double kLeastScoreShown = 0.3;

// Average precision by class. With no head, all objects are of one class.
std::unique_ptr<Collector> scoreboard(const Spec& spec);

// With no model, nothing is found.
inline Json baseline_scores() { return {{"map", 0.0}}; }

}  // namespace candor::detect
