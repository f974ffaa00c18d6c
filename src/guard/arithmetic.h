#pragma once

#include "guard/births.h"

// The words for each way in which a NaN or an Inf begins.
namespace candor::guard {

// An operation made it from operands that had none, or only the Inf of a mask.
Diagnosis made_by(const Record& record, size_t output, Flaw flaw);
// The same in a backward pass, by the node that is running or else by the one that `record` notes.
Diagnosis made_by_gradient(const Record& record, Flaw flaw);
// It was there before any operation that the guard saw: in a sample, a parameter or another tensor.
Diagnosis brought_in(const Operand& operand, Flaw flaw, const Site& site);

// Keeps the first and the latest loss, which show a run that diverges.
void note_finite_loss(double loss);

}  // namespace candor::guard
