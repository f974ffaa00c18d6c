#pragma once

#include "diag/progress.h"
#include "engine/checkpoint.h"
#include "engine/exhibition.h"
#include "engine/learner.h"
#include "engine/run_folder.h"

namespace candor {

// Writes a run down: its records, checkpoints, summary and report. Only rank 0 has one.
class Scribe {
 public:
  Scribe(const Recipe& recipe, const Job& job, const Request& request, RunFolder& folder, Learner& learner);

  // Makes the folder that of a run at `position`.
  void begin(const Position& position, bool resumes);
  void note_step(const Json& record);
  void note_validation(int64_t step, int64_t epoch, const Json& metrics);
  // The means of the training figures of an epoch, counted from 1, if it is the latest that has any.
  [[nodiscard]] Json training_metrics(int64_t epoch) const;
  void end_journal(int64_t step, bool is_finished);

  [[nodiscard]] bool is_save_due(int64_t step) const;
  void save_best(Position position);
  void save_last(Position position);
  void export_snapshot(int64_t epoch) const;
  // Makes the good checkpoint the last, but for what `amend` changes, and takes back the records since.
  void go_back_to_good(const std::function<void(Position&)>& amend);

  // Whether the report can follow the run without slowing it, and whether it has also waited long enough.
  [[nodiscard]] bool is_publishing_cheap() const;
  [[nodiscard]] bool is_publishing_due() const;
  void publish(const char* state, const Position& position, const Findings& findings);

  [[nodiscard]] RunFolder& folder() { return folder_; }
  [[nodiscard]] Exhibition& exhibition() { return exhibition_; }

 private:
  void count(const Json& record);
  void keep_records(int64_t count);
  [[nodiscard]] Checkpoint checkpoint_at(Position position, bool with_optimizer);

  const Recipe& recipe_;
  const Job& job_;
  const Request& request_;
  const Config& config_;
  RunFolder& folder_;
  Learner& learner_;
  Exhibition exhibition_;

  int64_t summed_epoch_ = 0;
  double summed_samples_ = 0;
  std::map<std::string, double> sums_;
  Stopwatch since_save_;
  Stopwatch since_publishing_;
  double publishing_seconds_ = 0;
};

}  // namespace candor
