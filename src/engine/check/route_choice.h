#pragma once

#include "engine/check/verified_kernels.h"
#include "engine/job.h"
#include "engine/request.h"

// What `--precision auto` decides about the kernels of a run on the CPU.
namespace candor {

// Whether convolutions of fp32 maps should multiply in int16, as they should on a processor with no bf16.
bool convolves_in_int16(const Request& request);

// Makes the layers of --libtorch-layers use libtorch's kernels.
void apply_routes(const Config& config, VerifiedKernels& kernels);

// Races candor's kernels against libtorch's at the shapes of the dry run, and sets --libtorch-layers to the layers
// where candor's lose. It does nothing if the flag is given, or if a run of `steps` would not repay the time.
void choose_routes(const Request& request, int64_t steps, VerifiedKernels& kernels);

}  // namespace candor
