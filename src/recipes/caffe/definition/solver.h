#pragma once

#include "recipes/caffe/definition/net_file.h"

namespace candor::caffe {

struct RatePolicy {
  std::string name;
  double gamma = 0;
  double power = 0;
  int64_t step_size = 0;
  std::vector<int64_t> step_values;

  // On the base rate, at an iteration from 0.
  [[nodiscard]] double factor(int64_t iteration, int64_t last_iteration) const;
  // How often `step` or `multistep` has lowered the rate by then.
  [[nodiscard]] int64_t drops(int64_t iteration) const;
};

struct TestNet {
  NetDefinition net;
  Sourced<int64_t> iterations;
};

struct Solver {
  Origin origin;
  bool is_sound = true;  // or else only its nets are to be trusted
  NetDefinition training;
  std::vector<TestNet> tests;
  int64_t test_interval = 0;
  bool tests_first = true;
  bool logs_test_loss = false;

  std::string rule;  // "sgd", "adam"
  std::optional<double> base_rate;
  RatePolicy policy;
  std::optional<int64_t> iterations;
  Sourced<int64_t> batches_per_update;
  double momentum = 0;
  double square_decay = 0;  // if the rule has one
  double delta = 1e-8;
  double weight_decay = 0;
  bool decays_by_sign = false;
  double clip = 0;  // of the sum over an update's batches; 0 for none

  int64_t display = 0;
  int64_t losses_averaged = 1;
  int64_t snapshot_interval = 0;
  std::string snapshot_prefix;
  bool snapshots_in_hdf5 = false;
  bool snapshots_at_end = true;

  std::optional<Sourced<bool>> wants_gpu;
  int64_t gpu = 0;
  std::optional<int64_t> seed;
  std::vector<Sourced<std::string>> weights;
  Places places;
};

// With its nets. `extra` adds a level and stages to the training net's, as `caffe train` does.
// Returns nothing after an error that leaves no net to check. Throws Fault if a file can't be read or parsed.
std::optional<Solver> read_solver(const Path& path, const Places& places, const NetState& extra,
                                  const KnowsType& knows_type, Findings& findings);

// The value of `square_decay` that a solver of that rule starts with.
double usual_square_decay(const std::string& rule);

}  // namespace candor::caffe
