#pragma once

#include "engine/check/verified_kernels.h"
#include "engine/recipe.h"
#include "engine/train/batch_plan.h"
#include "engine/train/cuda_graph_step.h"
#include "engine/train/gradient_buckets.h"
#include "nn/optimizer.h"

namespace candor {

using Observer = decltype(nn::StepContext::observer);

struct StepResult {
  double loss = 0;
  double gradient_norm = 0;
  double gradient_scale = 1;  // turns the accumulated gradients into those of the mean loss
  bool is_finite = true;      // whether the loss, the gradients and the buffers all are
  std::map<std::string, double> metrics;
  Tensor gradient_norms;    // one for each parameter that has a gradient, on the device
  bool routes_held = true;  // false if a kernel failed verification on any rank
  int64_t gradients = 0;    // the number of parameters that have a gradient
  int64_t zero_gradients = 0;
  double check_seconds = 0;  // on a GPU, this includes the wait for the passes
};

// A model and its optimizer. The dry run and the trainer both take their steps through this class.
class TrainStep {
 public:
  TrainStep(const Recipe& recipe, const Job& job, const Config& config, VerifiedKernels& kernels);
  TrainStep(const TrainStep&) = delete;
  TrainStep& operator=(const TrainStep&) = delete;

  // Makes one update from all of `batches`, with verified kernels. If anything is not finite, it leaves the weights and
  // the buffers unchanged and throws Fault: non-finite. Given a shard for each batch, all ranks take the step together.
  // Given none, this rank takes it alone.
  StepResult step(std::span<const Batch> batches, double rate, Rng rng, const Observer& observer = {},
                  std::span<const BatchShard> shards = {});

  // Clears the gradients and runs a step's forward and backward passes, without the update.
  StepResult find_gradients(std::span<const Batch> batches, Rng rng, const Observer& observer = {},
                            std::span<const BatchShard> shards = {});

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] nn::Optimizer& optimizer() { return optimizer_; }
  // The name of the parameter at `index` in the latest step's gradient_norms.
  [[nodiscard]] const std::string& name_of_gradient(int64_t index) const { return parameters_[normed_.at(index)].name; }
  // Whether an update failed halfway, so that only some of the weights were updated.
  [[nodiscard]] bool is_torn() const { return is_torn_; }

 private:
  // The sums over a step's batches on this rank.
  struct Totals {
    double divisor = 0;  // each batch's loss is divided by this before its backward pass
    double count = 0;
    std::map<std::string, Tensor> sums;
    nn::UsedRows used_rows;
  };

  // Runs one batch forward and backward. Its summed loss is divided by `divisor` or, if that is 0, by its count.
  Losses pass(const Tensors& batch, double divisor, Rng rng, const Observer& observer,
              const BatchShard* shard = nullptr, bool is_last = false, const Tensors* on_host = nullptr);
  Totals pass_all(std::span<const Batch> batches, Rng rng, const Observer& observer,
                  std::span<const BatchShard> shards);
  // All-reduces a step's figures and copies them to the CPU. `totals` and `result` then describe the global batch.
  Tensor sum_over_ranks(const Tensor& figures, Totals& totals, StepResult& result);
  [[noreturn]] void trace_and_throw(std::span<const Batch> batches, Rng rng, double rate,
                                    std::span<const BatchShard> shards);
  void undo();

  const Dataset& dataset_;
  VerifiedKernels& kernels_;
  at::ScalarType precision_;
  bool convolves_in_int16_;
  double clip_;
  double clip_value_;
  std::unique_ptr<Model> model_;
  nn::NamedTensors parameters_;  // the trainable ones
  nn::Optimizer optimizer_;
  bool shares_norms_;
  std::optional<GradientBuckets> buckets_;
  std::vector<size_t> normed_;
  bool is_torn_ = false;
  Tensors statistics_;
  Tensor statistics_before_;  // all the buffers, concatenated
  std::optional<CudaGraphStep> replay_;
};

// Builds a model and loads its weights on `device`.
std::unique_ptr<Model> load_model(const Recipe& recipe, const Trained& trained, at::Device device, Rng rng = Rng(0));

}  // namespace candor
