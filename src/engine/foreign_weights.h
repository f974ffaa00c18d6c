#pragma once

#include <map>
#include <span>

#include "config/config.h"
#include "diag/finding.h"
#include "formats/json.h"
#include "nn/parameters.h"

// Weights that a flag names, for a recipe to make a model of.
namespace candor {

// A file of weights from any source.
struct ForeignWeights {
  nn::NamedTensors tensors;  // named as WeightFile has them
  std::map<std::string, std::string> texts;
  std::map<std::string, double> numbers;
  Json spec;  // if candor wrote the file; else null
  Path file;  // on this machine

  // That went into them; 0 if the file does not tell.
  [[nodiscard]] int64_t epochs() const;
};

// The option may name a file, a model on the hub, a checkpoint or a run folder. Throws Fault.
ForeignWeights read_foreign_weights(const Config& config, std::string_view option);
Origin weights_origin(const Config& config, std::string_view option);

// "it holds 3 tensors: 'a', 'b' and 'c'", as the cause when they are of another model.
std::string contents_text(const nn::NamedTensors& tensors);

// Reports an option that is typed and disagrees with the weights, of which `fact` is said.
void require_agreement(bool agrees, const Config& config, std::string_view option, const std::string& fact,
                       const Origin& weights, Findings& findings);
// The same for a number.
void require_agreement(const Config& config, std::string_view option, int64_t actual, const Origin& weights,
                       Findings& findings);

// The same for several that disagree, as one finding. Does nothing if there are none.
void report_disagreement(const Config& config, std::span<const std::string_view> options, std::string cause,
                         const Origin& weights, Findings& findings);

}  // namespace candor
