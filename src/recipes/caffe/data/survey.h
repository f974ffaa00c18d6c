#pragma once

#include <map>

#include "recipes/caffe/data/source.h"

namespace candor::caffe {

// What a layer needs of values that come straight from a data layer.
struct Demand {
  enum class Kind : std::uint8_t { Classes, Probabilities, Values };

  Kind kind = Kind::Classes;
  int64_t classes = 0;
  std::optional<int64_t> ignored;
  size_t top = 0;
  int64_t first = 0;  // of a sample's elements
  int64_t count = 0;
  Related limit;  // what sets the number of classes, or asks for probabilities
};

// Of the values that meet one demand.
struct Tally {
  std::map<int64_t, int64_t> classes;
  double count = 0;
  double sum = 0;
  double squares = 0;
};

struct Survey {
  std::vector<int64_t> rows;          // the usable ones, in the source's order
  std::vector<uint64_t> contents;     // a digest of each, or 0
  std::vector<int64_t> group_starts;  // in `rows`. A shuffle finishes each group before the next
  std::vector<Tally> tallies;         // for each demand
  std::string digest;                 // of the samples and their labels
};

struct SurveyPlan {
  std::vector<std::string> tops;
  std::vector<Demand> demands;
  std::optional<Shape> shape;  // that every sample must have
  int threads = 1;
  bool skip_bad = false;
};

// Reads every sample, or recalls it, and reports those at fault. Throws Fault: interrupted.
Survey survey(Source& source, const SurveyPlan& plan, Findings& findings);

// The place of `index` in a random order of the survey's rows. It takes no memory, so any thread may ask about any
// pass.
int64_t shuffled_index(const Survey& survey, int64_t index, Rng rng);

}  // namespace candor::caffe
