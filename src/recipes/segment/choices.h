#pragma once

#include "config/config.h"
#include "recipes/segment/spec.h"

// What is chosen to suit the data, where no flag says.
namespace candor::segment {

// Of the old scripts, where they were sound. It runs before the data is read.
void choose_old_defaults(Config& config, Findings& findings);

// The size, the loss, and the options of the run. `inherited` is the size of the weights that it starts from.
void choose_defaults(Config& config, const Samples& training, const std::optional<Extent>& inherited, bool on_gpu,
                     Findings& findings);

// Sets the spec's class weights and handicaps from the training masks. Reports classes that they lack.
void weigh_classes(Spec& spec, const Samples& training, const Config& config, Findings& findings);

// Puts --size, --tile and --threshold into the spec, where they are given.
void apply_flags(Spec& spec, const Config& config, Findings& findings);

// The windows that an epoch takes from an image under --tile.
int64_t windows_in(const Facts& image, Extent size);

}  // namespace candor::segment
