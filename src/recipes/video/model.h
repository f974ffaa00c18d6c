#pragma once

#include "engine/recipe.h"
#include "recipes/video/spec.h"

namespace candor::video {

// A batch is {clips, labels}, with clips as uint8 [N, T, H, W, C]. forward() gives {logits, features}.
std::unique_ptr<Model> build_model(const Spec& spec);

}  // namespace candor::video
