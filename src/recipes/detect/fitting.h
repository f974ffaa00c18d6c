#pragma once

#include "recipes/detect/spec.h"

// Suits a model to the boxes of its training set, which must have a plain object.
namespace candor::detect {

// Three ratios, and a scale for each octave of the boxes' sizes.
void fit_anchors(Spec& spec, const Samples& training);
// In the images' own pixels.
double fitted_min_size(const Samples& training);

// The mean and the deviation of the targets, for anchors and for the samples' proposals.
Coding measured_rpn_coding(Spec spec, const Samples& training);
Coding measured_head_coding(const Spec& spec, const Samples& training);

// Reports the objects that no anchor, or no given proposal, can match. Returns their share.
double check_anchors(const Spec& spec, const Samples& training, const Config& config, Findings& findings);
void check_given_proposals(const Spec& spec, const Samples& training, const Config& config, Findings& findings);

}  // namespace candor::detect
