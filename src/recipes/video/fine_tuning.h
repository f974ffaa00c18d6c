#pragma once

#include "engine/recipe.h"
#include "recipes/video/pretrained.h"

namespace candor::video {

// The number of outputs that a flag asks for, if one does. The flags that count the weights' own classes are
// compared with `pretrained`, which may be null.
std::optional<Sourced<int64_t>> typed_outputs(const Config& config, Generation generation, const Pretrained* pretrained,
                                              Findings& findings);

// Starts `job` from --pretrain-path, with a new head unless the old one fits, and says what was done.
void start_from_pretrained(const Pretrained& pretrained, const Spec& spec, Job& job, Findings& findings);

// Starts `job` where the old tool's --resume-path left off. The job's frozen parameters must be set.
void start_from_old_checkpoint(const Pretrained& checkpoint, const Spec& spec, const Request& request, Job& job);

// By --ft-begin-index or --ft-begin-module.
void freeze_early_layers(const Spec& spec, const Request& request, Job& job);

// For the first channel: "(0 to 255, less 114.8) / 1".
std::string pixels_text(const PixelScale& pixels);

}  // namespace candor::video
