#pragma once

#include "config/config.h"
#include "tasks/segment/spec.h"

// Chooses defaults that suit the data, for the options that no flag sets.
namespace candor::segment {

// Applies the Torch7 scripts' defaults, where those were sound. It runs before the data is read.
void choose_old_defaults(Config& config, Findings& findings);

// Chooses the input size, the loss and the training options. `inherited` is the input size of the starting weights.
void choose_defaults(Config& config, const Samples& training, const std::optional<Extent>& inherited, bool on_gpu,
                     Findings& findings);

// Sets the spec's class weights and class thresholds from the training masks. Reports classes that no mask has.
void weigh_classes(Spec& spec, const Samples& training, const Config& config, Findings& findings);

// Puts --size, --tile and --threshold into the spec, where they are given.
void apply_flags(Spec& spec, const Config& config, Findings& findings);

}  // namespace candor::segment
