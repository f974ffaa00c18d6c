#pragma once

#include <map>
#include <span>

#include "config/config.h"
#include "diag/finding.h"
#include "engine/recipe.h"
#include "formats/json.h"
#include "nn/parameters.h"

// Loads the pretrained weights that a flag names, for a recipe to build a model from.
namespace candor {

// A file of weights from any source.
struct ForeignWeights {
  nn::NamedTensors tensors;  // named as in WeightFile
  std::map<std::string, std::string> texts;
  std::map<std::string, double> numbers;
  Json spec;  // if candor wrote the file; else null
  Path file;  // the local path

  // The number of epochs that the weights were trained for, or 0 if the file does not say.
  [[nodiscard]] int64_t epochs() const;
};

// The option may name a file, a model on the hub, a checkpoint or a run folder. Throws Fault.
ForeignWeights read_foreign_weights(const Config& config, const FileOption& option);

// Loads the model that --weights names. If it does not suit the recipe, adds an error and returns nullopt.
std::optional<Trained> import_weights(const Recipe& recipe, const Request& request);

// Returns text such as "it holds 3 tensors: 'a', 'b' and 'c'", for the error about weights of another model.
std::string contents_text(const nn::NamedTensors& tensors);

// Reports an explicit option that disagrees with the weights. `fact` says what the weights have.
void require_agreement(bool agrees, const Config& config, const OptionInfo& option, const std::string& fact,
                       const Origin& weights, Findings& findings);
// Reports an explicit integer option that differs from `actual`, the weights' value.
void require_agreement(const Config& config, const Option<int64_t>& option, int64_t actual, const Origin& weights,
                       Findings& findings);

// Reports several options that disagree with the weights, as one finding. Does nothing if `options` is empty.
void report_disagreement(const Config& config, std::span<const OptionInfo> options, std::string cause,
                         const Origin& weights, Findings& findings);

}  // namespace candor
