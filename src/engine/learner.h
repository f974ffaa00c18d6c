#pragma once

#include "engine/buckets.h"
#include "engine/recipe.h"
#include "engine/replay.h"
#include "engine/shares.h"
#include "engine/verified_kernels.h"
#include "nn/optimizer.h"

namespace candor {

using Observer = decltype(nn::StepContext::observer);

struct StepResult {
  double loss = 0;
  double gradient_norm = 0;
  double gradient_scale = 1;  // turns the accumulated gradients into those of the mean loss
  bool is_finite = true;      // the loss, the gradients and the statistics
  std::map<std::string, double> tallies;
  Tensor gradient_norms;    // of each parameter that has one, on the device
  bool routes_held = true;  // on all ranks; of a step that they share
  int64_t gradients = 0;    // parameters that have one
  int64_t zero_gradients = 0;
  double check_seconds = 0;  // on a GPU, with the wait for the passes
};

// A model and its optimizer: the one training step, which the rehearsal and the trainer both take.
class Learner {
 public:
  Learner(const Recipe& recipe, const Job& job, const Config& config, VerifiedKernels& kernels);
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;

  // One update from all of `batches`, by verified kernels. If anything is not finite, it leaves the weights and the
  // statistics as they were, and throws Fault: non-finite.
  // With a share for each batch, all ranks take the step together. With none, this one takes it alone.
  StepResult step(std::span<const Batch> batches, double rate, Rng rng, const Observer& observer = {},
                  std::span<const Share> shares = {});

  // The forward and backward passes of a step alone, from no gradients.
  StepResult find_gradients(std::span<const Batch> batches, Rng rng, const Observer& observer = {},
                            std::span<const Share> shares = {});

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] nn::Optimizer& optimizer() { return optimizer_; }
  // The parameter of one of the latest step's gradient norms.
  [[nodiscard]] const std::string& name_of_gradient(int64_t index) const { return parameters_[normed_.at(index)].name; }
  // Whether an update failed half way, which leaves weights of two steps.
  [[nodiscard]] bool is_torn() const { return is_torn_; }

 private:
  // What the batches of a step add up to on this rank.
  struct Totals {
    double divisor = 0;  // of each sum, before its backward pass
    double count = 0;
    std::map<std::string, Tensor> sums;
    nn::UsedRows used_rows;
  };

  // The two passes of one batch. Its sum is divided by `divisor` or, if that is 0, by its count.
  Losses pass(const Tensors& batch, double divisor, Rng rng, const Observer& observer, const Share* share = nullptr,
              bool is_last = false, const Tensors* on_host = nullptr);
  Totals pass_all(std::span<const Batch> batches, Rng rng, const Observer& observer, std::span<const Share> shares);
  // Reads the figures of a step that the ranks share, which becomes that of their whole batches.
  Tensor sum_over_ranks(const Tensor& figures, Totals& totals, StepResult& result);
  [[noreturn]] void trace_and_throw(std::span<const Batch> batches, Rng rng, double rate,
                                    std::span<const Share> shares);
  void undo();

  const Dataset& dataset_;
  VerifiedKernels& kernels_;
  double clip_;
  double clip_value_;
  std::unique_ptr<Model> model_;
  nn::NamedTensors parameters_;  // those that learn
  nn::Optimizer optimizer_;
  bool shares_norms_;
  std::optional<GradientBuckets> buckets_;
  std::vector<size_t> normed_;
  bool is_torn_ = false;
  Tensors statistics_;
  Tensor statistics_before_;  // all of them, end to end
  std::optional<ReplayedPasses> replay_;
};

// A model that is ready to run on `device`.
std::unique_ptr<Model> load_model(const Recipe& recipe, const Trained& trained, at::Device device, Rng rng = Rng(0));

}  // namespace candor
