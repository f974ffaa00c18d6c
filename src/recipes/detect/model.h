#pragma once

#include "engine/recipe.h"
#include "recipes/detect/spec.h"

namespace candor::detect {

// What Model::forward gives for the tensors of batch.h.
enum Output : std::uint8_t {
  kRegions,  // [N, R, 4] in the frame's pixels, padded
  kVotes,    // [N, R, scores and deltas]; with no head, the scores of background and of object
  kLosses,   // [N]
};

std::unique_ptr<Model> build_model(const Spec& spec);

}  // namespace candor::detect
