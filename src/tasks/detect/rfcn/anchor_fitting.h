#pragma once

#include "tasks/detect/rfcn/spec.h"

// Fits the anchors and the box coders to the boxes of the training set, which must have a plain object.
namespace candor::detect::rfcn {

// Chooses three aspect ratios, and one scale for each octave of box size.
void fit_anchors(Spec& spec, const Samples& training);
// Returns the minimum size of a proposal, in the pixels of the original images.
double fitted_min_size(const Samples& training);

// These measure the mean and the standard deviation of the regression targets, of anchors and of given proposals.
BoxCoder measured_rpn_coder(Spec spec, const Samples& training);
BoxCoder measured_head_coder(const Spec& spec, const Samples& training);

// These report the objects that no anchor, or no given proposal, can match. The first returns their fraction.
double check_anchors(const Spec& spec, const Samples& training, const Config& config, Findings& findings);
void check_given_proposals(const Spec& spec, const Samples& training, const Config& config, Findings& findings);

}  // namespace candor::detect::rfcn
