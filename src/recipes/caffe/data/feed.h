#pragma once

#include "recipes/caffe/data/survey.h"
#include "recipes/caffe/definition/net_file.h"

namespace candor::caffe {

// What one data layer puts into a net. Each top of an Input layer is a feed of its own.
struct Feed {
  std::string layer;
  Origin origin;  // of its source, if it has one
  std::vector<std::string> tops;
  int64_t batch_size = 1;
  std::vector<Shape> shapes;  // of one sample, for each top; empty if they are unknown
  Shape raw_shape;            // of the first top before its transform
  Transform transform;
  bool shuffles = false;
  int64_t most_skipped = 0;
  bool is_input = false;           // an Input layer
  bool has_pictures = false;       // so its first top is transformed
  std::shared_ptr<Source> source;  // null if its values are generated

  std::vector<Demand> demands;
  Survey survey;

  [[nodiscard]] bool has_samples() const { return !survey.rows.empty(); }
};

struct FeedOptions {
  std::optional<int64_t> batch_size;          // replaces the first feed's, and that of each with the same
  std::map<std::string, Shape> given_shapes;  // by top, with the batch axis; those tops are generated
  bool skip_bad = false;
};

// Reads lists and the sizes of samples, but not yet every sample. Faults in the net go to `findings`, and those in
// the data to `data_findings`.
std::vector<Feed> open_feeds(const NetDefinition& net, const FeedOptions& options, Findings& findings,
                             Findings& data_findings);

// Gives the feed its shapes, from the first sample that can be read. Faults are left for the survey.
void find_shapes(Feed& feed);

}  // namespace candor::caffe
