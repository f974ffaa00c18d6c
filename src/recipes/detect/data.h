#pragma once

#include "engine/recipe.h"
#include "recipes/detect/samples/labels.h"
#include "recipes/detect/spec.h"

namespace candor::detect {

// Images that are inspected, labelled and split. All of these may throw Fault.
struct Data {
  Listing training;
  Listing validation;  // its positions follow those of the training set
  Listing test;
  Classes classes;
  bool validation_has_proposals = false;
};

// `resumed` is the model of the run that goes on, or null.
Data gather_for_training(const Request& request, const Spec* resumed);
// Only `validation` has samples.
Data gather_for_scoring(const Request& request, const Spec& spec);

// Reports a set that has no object. `purpose` is "train on" or "score".
bool require_objects(const Listing& set, std::string_view purpose, Findings& findings);

// A model with no RPN has no regions of its own.
Finding no_source_of_proposals(Origin where, std::string_view set, std::string fix);

}  // namespace candor::detect
