#pragma once

#include "config/config.h"
#include "recipes/caffe/data/feed.h"
#include "recipes/caffe/definition/solver.h"
#include "recipes/caffe/net/net.h"

namespace candor::caffe {

// A net and its data.
struct Setup {
  std::shared_ptr<const Net> net;
  std::vector<Feed> feeds;
  std::optional<Sourced<int64_t>> iterations;  // of a test; with none, it takes every sample once

  // The first with the largest batch. Null if the net makes all its own data.
  [[nodiscard]] const Feed* main_feed() const;
  [[nodiscard]] int64_t batch_size() const;
  // Of the data layers' tops, at that size of the main feed's batch.
  [[nodiscard]] std::map<std::string, Shape> input_shapes(int64_t batch) const;
};

// The nets that the flags name.
struct Project {
  std::optional<Solver> solver;
  std::vector<Setup> setups;  // the one to train comes first
  size_t first_test = 1;
  size_t applied = 0;  // the test net on new data, if there is one: it picks the best checkpoint, and predicts
  ParameterTable parameters;

  [[nodiscard]] bool is_complete() const;
};

enum class Purpose : std::uint8_t { Training, Applying };

// Builds each net as far as its data's shapes are known. Nets share with those that made `parameters`.
// Faults in the data go to `data_findings`. Returns nothing after an error that leaves no net. Throws Fault.
std::optional<Project> read_project(const Config& config, Purpose purpose, ParameterTable parameters,
                                    Findings& findings, Findings& data_findings);

// Whether the net works on a batch of another size.
bool takes_batch(const Setup& setup, const ParameterTable& parameters, int64_t batch);

}  // namespace candor::caffe
