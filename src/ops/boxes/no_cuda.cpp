#include "ops/boxes/passes.h"

namespace candor::ops::boxes {

const Passes* cuda_passes() { return nullptr; }

}  // namespace candor::ops::boxes
