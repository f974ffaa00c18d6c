#pragma once

#include "config/config.h"
#include "engine/eval/evaluator.h"
#include "tasks/detect/detector.h"

namespace candor::detect {

// Draws a scale and a horizontal flip for each image, as --train-scales and --no-flip say.
std::shared_ptr<const Dataset> training_set(std::shared_ptr<const Samples> samples, const Detector& detector,
                                            const Config& config);

using MakeSink = std::function<std::unique_ptr<DetectionSink>(const Detector& detector)>;
// Images go through the model one at a time, so that no output depends on the sizes of other images.
std::shared_ptr<const ValidationSet> inference_set(Samples samples, const Detector& detector, MakeSink make_sink);

}  // namespace candor::detect
