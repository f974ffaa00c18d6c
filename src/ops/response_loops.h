#pragma once

#include "ops/pixelwise.h"

namespace candor::ops {

// Local response normalisation on the CPU, of a channels-last map. With a `gradient` of the output, it returns that of
// the input. `norm.k` must be positive, and `norm.alpha` not negative.
Tensor normalise_responses(const ResponseNorm& norm, const Tensor& input, const Tensor& gradient);

}  // namespace candor::ops
