#pragma once

#include "diag/progress.h"
#include "engine/run/checkpoint.h"
#include "engine/run/report_builder.h"
#include "engine/run/run_folder.h"
#include "engine/train/train_step.h"

namespace candor {

// Writes a run's metrics, checkpoints, summary and report. Only rank 0 has one.
class RunWriter {
 public:
  RunWriter(const Recipe& recipe, const Job& job, const Request& request, RunFolder& folder, TrainStep& train_step);

  // Prepares the folder for a run that starts or resumes at `state`.
  void begin(const TrainerState& state, bool resumes);
  void note_step(const Json& record);
  void note_validation(int64_t step, int64_t epoch, const Json& metrics);
  // Returns the mean training metrics of `epoch`, counted from 1. Only the latest epoch with any steps has them.
  [[nodiscard]] Json training_metrics(int64_t epoch) const;
  void end_callback(int64_t step, bool is_finished);

  [[nodiscard]] bool is_save_due(int64_t step) const;
  void save_best(TrainerState state);
  void save_last(TrainerState state);
  void export_snapshot(int64_t epoch) const;
  // Rolls back: the good checkpoint, changed by `amend`, becomes the last, and the metrics since then are discarded.
  void go_back_to_good(const std::function<void(TrainerState&)>& amend);

  // Whether rewriting the report now would cost little of the run's time, and whether its interval has also passed.
  [[nodiscard]] bool is_publishing_cheap() const;
  [[nodiscard]] bool is_publishing_due() const;
  void publish(const char* status, const TrainerState& state, const Findings& findings);

  [[nodiscard]] RunFolder& folder() { return folder_; }
  [[nodiscard]] ReportBuilder& report_builder() { return report_builder_; }

 private:
  void count(const Json& record);
  void keep_records(int64_t count);
  [[nodiscard]] Checkpoint checkpoint_at(TrainerState state, bool with_optimizer);

  const Recipe& recipe_;
  const Job& job_;
  const Request& request_;
  const Config& config_;
  RunFolder& folder_;
  TrainStep& train_step_;
  ReportBuilder report_builder_;

  int64_t summed_epoch_ = 0;
  double summed_samples_ = 0;
  std::map<std::string, double> sums_;
  Stopwatch since_save_;
  Stopwatch since_publishing_;
  double publishing_seconds_ = 0;
};

}  // namespace candor
