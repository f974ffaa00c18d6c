#pragma once

#include <variant>

#include "engine/recipe.h"
#include "nn/backbone.h"
#include "recipes/video/spec.h"

namespace candor::video {

std::variant<nn::ResNetSpec, nn::DenseNetSpec> body_of(const Architecture& net);

// A batch is {clips, labels}, with clips as uint8 [N, T, H, W, C]. forward() gives {logits, features}.
std::unique_ptr<Model> build_model(const Spec& spec);

}  // namespace candor::video
