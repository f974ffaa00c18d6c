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

  // Returns the first feed with the largest batch, or null if the net makes all its own data.
  [[nodiscard]] const Feed* main_feed() const;
  [[nodiscard]] int64_t batch_size() const;
  // Returns the number of usable samples in the main feed, or nullopt if it has none.
  [[nodiscard]] std::optional<int64_t> samples() const;
  // Returns the shapes of the data layers' tops when the main feed has that batch size.
  [[nodiscard]] std::map<std::string, Shape> input_shapes(int64_t batch) const;
};

// The nets that the flags name.
struct Project {
  std::optional<Solver> solver;
  std::vector<Setup> setups;  // the one to train comes first
  size_t first_test = 1;
  size_t applied = 0;  // the first test net with held-out data, if any; it picks the best checkpoint, and predicts
  ParameterTable parameters;

  [[nodiscard]] bool is_complete() const;
};

enum class Purpose : std::uint8_t { Training, Applying };

// Builds each net as far as its data's shapes are known. Layers share any weights in `parameters`.
// Faults in the data go to `data_findings`. Returns nothing after an error that leaves no net. Throws Fault.
std::optional<Project> read_project(const Config& config, Purpose purpose, ParameterTable parameters,
                                    Findings& findings, Findings& data_findings);

// Whether the net works on a batch of another size.
bool takes_batch(const Setup& setup, const ParameterTable& parameters, int64_t batch);

}  // namespace candor::caffe
