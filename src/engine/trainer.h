#pragma once

#include "diag/progress.h"
#include "engine/check.h"
#include "engine/dead_layers.h"
#include "engine/learner.h"
#include "engine/loader.h"
#include "engine/run_folder.h"

namespace candor {

// The one training loop.
class Trainer {
 public:
  // With `resume` it goes on from the folder's last checkpoint.
  Trainer(const Recipe& recipe, Checked checked, const Request& request, RunFolder& folder, bool resume);

  // Trains to the end, scores the best checkpoint, and puts the figures in the request's result. Whatever stops it
  // early becomes a finding, after the last good state is saved.
  void run();

 private:
  void train();
  // Until the epoch or the run ends. Returns whether the epoch did.
  bool train_epoch(ProgressBar& bar);
  // The next of the epoch's batches: all that are left, or of a stream as many as are worth listing.
  [[nodiscard]] BatchPlan next_batches() const;
  void take_step(Loader& loader, ProgressBar& bar);
  // Scores the weights as they are, and records that under `epoch`.
  Json validate(int64_t epoch);
  void add_further_metrics(Json& metrics);
  void close_epoch(bool is_whole);
  void note_score(const Json& metrics, bool is_whole);
  void finish();
  void stop(Finding finding, bool weights_are_current);

  [[nodiscard]] bool is_over() const;
  // The means of the training figures of an epoch, counted from 1.
  [[nodiscard]] Json training_metrics(int64_t epoch) const;
  void save(const Path& path, bool with_optimizer);
  void save_last();
  void publish(const char* state);

  const Recipe& recipe_;
  Checked checked_;
  const Job& job_;
  const Request& request_;
  const Config& config_;
  RunFolder& folder_;
  Rng rng_;
  Learner learner_;
  Schedule schedule_;
  Position position_;
  bool resumes_;
  DeathWatch death_watch_;

  Stopwatch since_save_;
  int64_t steps_taken_ = 0;  // by this process
  double timed_seconds_ = 0;
  int64_t timed_samples_ = 0;
};

}  // namespace candor
