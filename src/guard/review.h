#pragma once

#include "guard/report.h"

namespace candor::guard {

// Reads how a loss was computed, and warns of what runs without an error but trains the wrong thing.
void review_loss(const Operand& loss);

}  // namespace candor::guard
