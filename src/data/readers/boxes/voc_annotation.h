#pragma once

#include "data/boxes/sample.h"

namespace candor::detect {

// Reads the XML file `sample.annotation`. Throws Fault if the whole file is at fault.
void read_voc_annotation(BoxSample& sample, const Faults& faults);

}  // namespace candor::detect
