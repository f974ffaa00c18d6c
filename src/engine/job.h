#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "config/option.h"
#include "engine/eval/evaluator.h"
#include "engine/machine.h"
#include "engine/train/schedule.h"
#include "nn/optimizer.h"

namespace candor {

// Called after each step and validation, to write the logs of the tool that a recipe replaces. It can't change the run.
// Its functions may throw Fault.
class TrainingCallback {
 public:
  virtual ~TrainingCallback() = default;
  virtual void begin(const Path& run, int64_t step, bool resumes) = 0;
  // `record` is the step's line of metrics.jsonl.
  virtual void note_step(const Json& record, const Model& model, const nn::Optimizer& optimizer) = 0;
  virtual void note_validation(int64_t step, const Json& metrics) = 0;
  virtual void end(int64_t step, const Model& model, const nn::Optimizer& optimizer, bool is_finished) = 0;
};

// All that a recipe gives the engine to train: the starting model, the data and the baseline to beat.
struct Job {
  Trained start;  // missing weights are initialised randomly; the epoch count continues from its own
  std::function<bool(const std::string& parameter)> is_frozen = [](const std::string&) { return false; };
  std::function<double(const std::string& parameter)> rate_scale;  // multiplies --lr; may be empty
  nn::NamedTensors optimizer_state;                                // from another tool's checkpoint
  std::optional<nn::CaffeRule> caffe_rule;                         // replaces PyTorch's rule for --optimizer
  std::optional<StreamSchedule> stream;                            // if set, the run is counted in steps, not in epochs
  std::shared_ptr<TrainingCallback> callback;                      // may be null
  Json settings = Json::object();                                  // settings that affect the results but are not flags
  // Whether the loss can run as a CUDA graph: it draws no random numbers, and never waits for the device.
  bool is_replayable = false;
  bool packs_batches = false;       // a batch has no padding, so its samples need not be of like cost
  bool trains_in_int16 = false;     // the steps get it as their precision, in place of the machine's
  bool convolves_in_int16 = false;  // the steps keep fp32 maps, but Winograd's products are in int16

  std::shared_ptr<const Dataset> training;
  // Each of these four may be null.
  std::shared_ptr<const ValidationSet> validation;        // scored after each epoch
  std::shared_ptr<const ValidationSet> final_validation;  // scored with the best checkpoint, as `eval` does
  std::shared_ptr<const ValidationSet> test;              // scored once, with the best checkpoint
  std::shared_ptr<const ValidationSet> inference;         // run only for the files that it writes
  std::vector<std::shared_ptr<const ValidationSet>> further_validation;  // their metrics join the others
  // Whether `validation` gives what `final_validation` would, so that the last weights need be scored only once.
  bool is_validation_final = false;
  // Training samples that are scored once, before the first step, to fit a head to their features. May be null.
  std::shared_ptr<const ValidationSet> probe;
  // Under `review`, a set that gives a held-out verdict on every sample at once, with no training. May be null.
  std::shared_ptr<const ValidationSet> cross_validation;
  bool has_steps = true;    // if false, the probe is all of the training
  int64_t cache_bytes = 0;  // the memory that samples will take once they are kept, beyond what they take now
  // Returns at most `count` training samples to score, so that the report can show likely label errors. May be empty.
  std::function<std::shared_ptr<const ValidationSet>(int64_t count)> training_to_score;

  std::string data_digest;                                 // of the samples, their labels and their splits
  std::vector<std::string> training_contents;              // the digest of each training sample
  Json baseline = Json::object();                          // the metric of a guess that ignores the input
  exhibit::Balance balance;                                // the class distribution, for the report
  std::vector<std::pair<OptionInfo, int64_t>> size_flags;  // the options that size a sample's tensors

  // Whether an earlier release misread some of the samples (see CHANGELOG.md), so that their digests have changed.
  bool has_corrected_samples = false;
  // The keys of `start.spec` that are measured on the data, and so change with such samples. No tensor depends on them.
  std::vector<std::string> measured_in_spec;

  [[nodiscard]] std::string precision_name(const Machine& machine) const {
    return trains_in_int16 ? "int16" : machine.precision_name();
  }
};

}  // namespace candor
