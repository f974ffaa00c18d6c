#pragma once

#include "guard/training.h"

// Parameters that shape the loss but get no gradient, and those that get gradients but no update.
// Either can be a phase of a healthy run, so the evidence is gathered first and judged later.
namespace candor::guard {

void study_backward(const at::Tensor& root, const BackwardPass& pass);
void study_step(const std::vector<at::Tensor>& parameters, const Site& site, int64_t step);
// `stalled` is an optimizer whose steps change nothing, to be reported if nothing else explains it.
void judge_learning(const std::optional<Diagnosis>& stalled, bool has_stepped);

}  // namespace candor::guard
