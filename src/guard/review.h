#pragma once

#include "guard/report.h"

namespace candor::guard {

// Reads how a loss was computed, and warns of what runs without an error but trains the wrong thing.
// It looks at the operations after `start`.
void review_loss(const Operand& loss, RecordId start);
void review_broadcasts(const Operand& loss, RecordId start);

}  // namespace candor::guard
