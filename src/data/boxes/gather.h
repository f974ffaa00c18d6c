#pragma once

#include "data/boxes/classes.h"
#include "data/request.h"

// Lists, audits, labels and splits the images that the options name. Any function may throw Fault.
namespace candor::detect {

struct BoxData {
  Listing training;
  Listing validation;  // its positions follow those of the training set
  Listing test;
  Classes classes;
  bool validation_has_proposals = false;
};

// `resumed_classes` are those of the run that is resumed, or null for a new run.
BoxData gather_for_training(const DataRequest& request, const std::vector<std::string>* resumed_classes);
// Gathers the samples that `eval` scores into `validation`. `of_model` must have a source. If the weights only number
// their classes, pass false for `knows_names`, and the names are taken from the data.
BoxData gather_for_scoring(const DataRequest& request, const Classes& of_model, bool knows_names);

// Reports a set that has no plain object, and returns whether it has one. `purpose` is "train on" or "score".
bool require_objects(const Listing& set, std::string_view purpose, Findings& findings);

}  // namespace candor::detect
