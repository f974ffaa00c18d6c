#pragma once

#include "engine/recipe.h"

namespace candor {

// Writes weights for other tools, in the format that the extension names, with the model's spec beside them.
// Throws Fault: usage or write-failed.
void export_weights(const Recipe& recipe, const Trained& trained, const Path& path);

// Throws Fault: usage.
void require_export_format(const Recipe& recipe, const Path& path);

// A file of weights from any source.
struct ForeignWeights {
  nn::NamedTensors tensors;  // named as WeightFile has them
  std::map<std::string, std::string> texts;
  std::map<std::string, double> numbers;
  Json spec;  // if candor wrote the file; else null
};

// The option may name a file, a model on the hub, a checkpoint or a run folder. Throws Fault.
ForeignWeights read_foreign_weights(const Config& config, std::string_view option);

}  // namespace candor
