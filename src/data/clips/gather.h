#pragma once

#include <functional>
#include <optional>

#include "data/clips/clips.h"
#include "data/readers/clips/class_table.h"
#include "formats/exhibits.h"

namespace candor::classify {

// Turns listed clips or images into a dataset that is audited and split.

// Where the samples come from.
struct ClipSource {
  // Test samples are listed only if `with_test`.
  std::function<Listing(const Config&, bool with_test, Findings&)> list;
  Origin origin;  // the file and the flag that name the data
  Path scope;     // names the data set, for the audit's cache
  std::string_view noun = "clip";
};

struct ClipSet {
  std::vector<Sourced<std::string>> classes;
  std::vector<int64_t> listed_per_class;
  Clips clips;
  Clips test;  // the labelled test clips, if there is also a validation split
};

// Holds out a validation split if the data names none, and sets the result's "data". `inferred` is a split that will be
// scored even under --no-val. Returns nullopt if there is nothing to train on.
std::optional<ClipSet> gather_for_training(const ClipSource& source, const DataRequest& request, bool is_new_run,
                                           std::optional<Split> inferred = {});

// Gathers the samples of one split. New data that names no split is scored in full. If there are no samples, it adds an
// error that suggests `fix`, and returns nullopt.
std::optional<ClipSet> gather_for_scoring(const ClipSource& source, const DataRequest& request, Split wanted,
                                          bool is_new_data, const std::string& fix);

// Returns a digest of the samples' contents, labels and splits.
std::string digest_of(const ClipSet& data);

// The functions below check and count the class labels.

// `outputs` is the number of model outputs, if a flag sets it.
void check_labels(const ClipSet& data, const std::optional<Sourced<int64_t>>& outputs, Findings& findings);
// Maps each sample's label to its index in the model's `classes`, so that data with fewer or reordered classes is
// scored correctly. Reports and drops the samples of other classes.
void relabel_by_name(ClipSet& data, const std::vector<std::string>& classes, const DataRequest& request);
// The accuracy of always predicting the majority class. It is empty if no sample has a label.
Json baseline_of(const Clips& clips);
exhibit::Balance balance_of(const ClipSet& data, std::string_view noun);

}  // namespace candor::classify
