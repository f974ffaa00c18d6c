#pragma once

#include "engine/recipe.h"
#include "recipes/segment/spec.h"

namespace candor::segment {

// Takes fp32 images [N, C, H, W] and int64 classes [N, H, W], and gives logits [N, classes, H, W].
// The loss of an image is the weighted cross-entropy's mean over its labelled pixels, plus the spec's share of 1 less
// the soft Dice, averaged over the classes but the background.
std::unique_ptr<Model> build_model(const Spec& spec);

}  // namespace candor::segment
