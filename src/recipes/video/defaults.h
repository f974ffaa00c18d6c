#pragma once

#include <cstdint>

#include "config/config.h"
#include "diag/finding.h"

namespace candor::video {

// The two versions of 3D-ResNets-PyTorch, which differ in their defaults and in what some flags mean.
enum class Generation : std::uint8_t { None, Of2018, Of2020 };

// Chooses the generation and sets --generation. A flag with an underscore marks an old command line. The version comes
// from flags that only one generation has or, failing that, from the weights.
Generation choose_generation(Config& config, Generation of_weights, Findings& findings);

struct Workload {
  int64_t clips = 0;
  bool fine_tuning = false;
  bool is_inflated = false;  // inflated 2-D weights need a higher learning rate
  bool on_gpu = false;
};

// An old command line gets its generation's defaults. Any other gets those that suit the workload, with a note.
void choose_training_defaults(Config& config, Generation generation, const Workload& workload, Findings& findings);
void choose_scoring_defaults(Config& config, Generation generation);

}  // namespace candor::video
