#pragma once

#include "engine/recipe.h"
#include "tasks/detect/detector.h"

namespace candor::detect {

// Detects the objects in image files and folders, and writes the pictures and the result files into --out.
Predictions predict_images(const Request& request, const Detector& detector, const Model& model,
                           const nn::StepContext& context, std::span<const std::string> inputs);

}  // namespace candor::detect
