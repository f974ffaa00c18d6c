#pragma once

#include "recipes/caffe/definition/net_file.h"

namespace candor::caffe {

struct RatePolicy {
  std::string name;
  double gamma = 0;
  double power = 0;
  int64_t step_size = 0;
  std::vector<int64_t> step_values;

  // Returns the multiplier on the base learning rate. Iterations count from 0.
  [[nodiscard]] double factor(int64_t iteration, int64_t last_iteration) const;
  // Returns how many times `step` or `multistep` has lowered the learning rate by `iteration`.
  [[nodiscard]] int64_t drops(int64_t iteration) const;
};

struct TestNet {
  NetDefinition net;
  Sourced<int64_t> iterations;
};

struct Solver {
  Origin origin;
  bool is_sound = true;  // if false, only its nets are valid
  NetDefinition training;
  std::vector<TestNet> tests;
  int64_t test_interval = 0;
  bool tests_first = true;
  bool logs_test_loss = false;

  std::string rule = "sgd";  // the optimizer, such as "sgd" or "adam"
  std::optional<double> base_rate;
  RatePolicy policy;
  std::optional<int64_t> iterations;
  Sourced<int64_t> batches_per_update = {1};
  double momentum = 0;
  double square_decay = 0;  // Adam's momentum2, or RMSProp's rms_decay
  double delta = 1e-8;
  double weight_decay = 0;
  bool decays_by_sign = false;
  double clip = 0;  // clip_gradients, on the accumulated gradient; 0 for none

  int64_t display = 0;
  int64_t losses_averaged = 1;
  int64_t snapshot_interval = 0;
  std::string snapshot_prefix;
  bool snapshots_in_hdf5 = false;
  bool snapshots_at_end = true;

  std::optional<Origin> gpu_request;  // of solver_mode, if that is GPU
  std::optional<int64_t> seed;
  std::vector<Sourced<std::string>> weights;
  Places places;

  [[nodiscard]] std::vector<Path> weight_files() const;
};

// Reads a solver and its nets. `extra` gives the training net a level and more stages, as `caffe train` does. Returns
// nullopt after an error that leaves no net to check. Throws Fault if a file can't be read or parsed.
std::optional<Solver> read_solver(const Path& path, const Places& places, const NetState& extra,
                                  const KnowsType& knows_type, Findings& findings);

// Returns the default `square_decay` of the optimizer `rule`.
double usual_square_decay(const std::string& rule);

}  // namespace candor::caffe
