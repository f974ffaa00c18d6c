#pragma once

#include <optional>

#include "engine/recipe.h"
#include "recipes/video/clips.h"

// From the data flags to audited clips, each on its side.
namespace candor::video {

struct Data {
  std::vector<Sourced<std::string>> classes;
  std::vector<int64_t> listed_per_class;
  Clips clips;
  Clips test;  // with labels, if there are such beside a validation split

  [[nodiscard]] Clips subset(Subset wanted) const;
};

Subset subset_of_flag(const std::string& name);

// As the flags name them, with none decoded. Throws Fault: usage.
Listing list_named_clips(const Config& config, bool flow, bool with_testing, Findings& findings);

// Holds out a share if the data names no split. Sets the result's "data". Nothing if there is nothing to train on.
std::optional<Data> gather_training_data(const Request& request, bool flow, bool is_new_run);

// Only the clips of --inference-subset. Nothing if there are none.
std::optional<Data> gather_scoring_data(const Request& request, bool flow);

// `outputs` is the number that a flag asks for, if one does.
void check_labels(const Data& data, const std::optional<Sourced<int64_t>>& outputs, const Request& request);

// The accuracy of always answering the commonest class. Empty if no clip has a label.
Json baseline_of(const Clips& clips);

std::string digest_of(const Data& data);

}  // namespace candor::video
