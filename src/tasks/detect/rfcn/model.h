#pragma once

#include "tasks/detect/detector.h"
#include "tasks/detect/rfcn/spec.h"

namespace candor::detect::rfcn {

// The outputs of Model::forward, which takes the tensors of batch.h.
enum Output : std::uint8_t {
  kRegions,  // [N, R, 4] in the frame's pixels, padded
  kVotes,    // [N, R, scores and deltas]; with no head, the scores of background and of object
  kLosses,   // [N]
};

std::unique_ptr<Model> build_model(const Spec& spec);

// Its kTargets tensor is [sampled anchors, 8]: a row, a column, an anchor, a label and the four deltas. The label is 1
// for an object, 0 for the background and -1 for padding.
Detector detector_of(const Spec& spec);

}  // namespace candor::detect::rfcn
