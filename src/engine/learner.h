#pragma once

#include "engine/recipe.h"
#include "engine/replay.h"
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
  int64_t gradients = 0;  // parameters that have one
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
  StepResult step(std::span<const Batch> batches, double rate, Rng rng, const Observer& observer = {});

  // The forward and backward passes of a step alone, from no gradients.
  StepResult find_gradients(std::span<const Batch> batches, Rng rng, const Observer& observer = {});

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] nn::Optimizer& optimizer() { return optimizer_; }

 private:
  // The two passes of one batch. Its sum is divided by `count` or, if that is 0, by its own.
  Losses pass(const Tensors& batch, double count, Rng rng, const Observer& observer);
  [[noreturn]] void trace_and_throw(std::span<const Batch> batches, Rng rng, double rate);
  void undo();

  const Dataset& dataset_;
  VerifiedKernels& kernels_;
  double clip_;
  double clip_value_;
  std::unique_ptr<Model> model_;
  nn::Optimizer optimizer_;
  Tensors statistics_;
  Tensor statistics_before_;  // all of them, end to end
  std::optional<ReplayedPasses> replay_;
};

// A model that is ready to run on `device`.
std::unique_ptr<Model> load_model(const Recipe& recipe, const Trained& trained, at::Device device, Rng rng = Rng(0));

}  // namespace candor
