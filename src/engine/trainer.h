#pragma once

#include "diag/progress.h"
#include "engine/check.h"
#include "engine/dead_layers.h"
#include "engine/divergence.h"
#include "engine/learner.h"
#include "engine/loader.h"
#include "engine/scribe.h"

namespace candor {

// The one training loop. Every rank runs it, and rank 0 alone keeps the score and writes.
class Trainer {
 public:
  // With `resume` it goes on from the folder's last checkpoint. Only rank 0 has a folder.
  Trainer(const Recipe& recipe, Checked checked, const Request& request, RunFolder* folder, bool resume);

  // Trains to the end, scores the best checkpoint, and puts the figures in the request's result. Whatever stops it
  // early becomes a finding, after the last good state is saved.
  void run();

 private:
  enum class Ending : std::uint8_t { Epoch, Run, Rollback };

  void train();
  Ending train_epoch(ProgressBar& bar);
  // The next of the epoch's batches: all that are left, or of a stream as many as are worth listing.
  [[nodiscard]] BatchPlan next_batches() const;
  // Takes the shares that it uses off the front. Returns false if the run was rolled back.
  bool take_step(Loader& loader, std::span<const Share>& shares, ProgressBar& bar);
  void note_step(const StepResult& result, int64_t samples, double seconds, ProgressBar& bar);
  // Returns whether it did.
  bool roll_back(int64_t onset);

  // Scores that are reported are taken in fp32, as `eval` and the exports compute. Those of each epoch only pick a
  // checkpoint, and take the training's precision.
  enum class Purpose : std::uint8_t { Picking, Reporting };
  Evaluation score(const ValidationSet& samples, Purpose purpose);
  // Scores the weights as they are, and records that under `epoch`.
  Json validate(int64_t epoch);
  Evaluation score_with_further(const ValidationSet& samples, Purpose purpose);
  void close_epoch(bool is_whole);
  void write_epoch_down(const Json& validation, bool is_whole);
  // Returns whether it is the best so far.
  bool note_score(const Json& metrics, bool is_whole);
  void finish();
  void write_down(const ValidationSet& samples, const Evaluation& evaluation);
  void stop(Finding finding, bool weights_are_current);

  [[nodiscard]] bool is_over() const;
  [[nodiscard]] bool rolls_back() const { return config_.text("on-diverge") == "rollback"; }
  void load_last();
  void share_position();
  void save_last();
  void publish(const char* state);

  const Recipe& recipe_;
  Checked checked_;
  const Job& job_;
  const Request& request_;
  const Config& config_;
  Rng rng_;
  Learner learner_;
  std::optional<Scribe> scribe_;
  Schedule schedule_;
  Position position_;
  DeathWatch death_watch_;
  DivergenceWatch divergence_watch_;
  double rate_ = 0;
  bool is_last_unproven_ = false;  // no step has yet shown the loss of the last checkpoint's weights

  int64_t steps_taken_ = 0;  // by this process
  double timed_seconds_ = 0;
  int64_t timed_samples_ = 0;
};

}  // namespace candor
