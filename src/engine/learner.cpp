#include "engine/learner.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>

#include "diag/progress.h"
#include "engine/audit.h"
#include "engine/non_finite.h"

namespace candor {
namespace {

// An update of this size could overflow a weight, though all that goes into it is finite.
constexpr double kLargestUpdate = 1e30;

nn::OptimizerSpec optimizer_spec(const Config& config, const Job& job) {
  if (job.caffe_rule)
    return {
        .momentum = config.number("momentum"), .weight_decay = config.number("weight-decay"), .caffe = job.caffe_rule};
  using enum nn::OptimizerSpec::Kind;
  const std::map<std::string, nn::OptimizerSpec::Kind> kinds = {{"sgd", Sgd}, {"adam", Adam}, {"adamw", AdamW}};
  const bool nesterov = config.is_on("nesterov") && config.number("momentum") > 0;
  return {.kind = kinds.at(config.text("optimizer")),
          .momentum = config.number("momentum"),
          .dampening = nesterov ? 0 : config.number("dampening"),
          .nesterov = nesterov,
          .weight_decay = config.number("weight-decay")};
}

std::unique_ptr<Model> starting_model(const Recipe& recipe, const Job& job, const Config& config, at::Device device) {
  auto model = load_model(recipe, job.start, device, Rng(config.integer("seed")).fork("weights"));
  model->parameters.freeze(job.is_frozen);
  return model;
}

}  // namespace

std::unique_ptr<Model> load_model(const Recipe& recipe, const Trained& trained, at::Device device, Rng rng) {
  auto model = recipe.build(trained.spec);
  model->parameters.initialise(trained.weights, rng, device);
  return model;
}

Learner::Learner(const Recipe& recipe, const Job& job, const Config& config, VerifiedKernels& kernels)
    : dataset_(*job.training),
      kernels_(kernels),
      clip_(config.number("clip")),
      clip_value_(config.number("clip-value")),
      model_(starting_model(recipe, job, config, kernels.context().device)),
      optimizer_(optimizer_spec(config, job), model_->parameters.trainable()),
      statistics_(model_->parameters.statistics()) {
  optimizer_.restore(job.optimizer_state);
  if (config.is_on("cuda-graphs") && obstacle_to_replay(config, job, kernels.context().device).empty())
    replay_.emplace(make_cuda_graph(), model_->parameters,
                    [this](const Tensors& batch) { return pass(batch, 0, Rng(0), {}); });
}

Losses Learner::pass(const Tensors& batch, double count, Rng rng, const Observer& observer) {
  nn::StepContext context = kernels_.context();
  context.training = true;
  context.rng = rng;
  context.observer = observer;
  Losses losses = model_->loss(batch, context);
  (losses.sum / (count == 0 ? static_cast<double>(losses.count) : count)).backward();
  losses.sum = losses.sum.detach();
  return losses;
}

StepResult Learner::find_gradients(std::span<const Batch> batches, Rng rng, const Observer& observer) {
  optimizer_.clear_gradients();
  const at::Device device = kernels_.context().device;
  // A later batch's count is not known yet, so each is scaled by the first's and the update makes up the difference.
  double first_count = 0;
  double count = 0;
  std::map<std::string, Tensor> sums;
  nn::UsedRows used_rows;
  for (const Batch& batch : batches) {
    Tensors inputs;
    for (const Tensor& tensor : batch.tensors) inputs.push_back(tensor.to(tensor.options().device(device), true));
    Losses losses;
    try {
      losses = replay_ && !observer && batches.size() == 1
                   ? replay_->run(inputs)
                   : pass(inputs, first_count, rng.fork(batch.ids.front()), observer);
    } catch (const RowFault& fault) {
      if (fault.row >= std::ssize(batch.ids)) throw;
      throw Fault(naming_sample(fault.finding(), dataset_.origin(batch.ids[fault.row])));
    }
    count += static_cast<double>(losses.count);
    if (first_count == 0) first_count = count;
    if (batches.size() == 1) used_rows = losses.used_rows;
    losses.tallies["loss"] = losses.sum;
    for (const auto& [name, tally] : losses.tallies) {
      const Tensor value = tally.detach().to(at::kFloat);
      sums[name] = sums.contains(name) ? sums[name] + value : value;
    }
  }

  const Stopwatch watch;
  const Tensor norms = optimizer_.gradient_norms(used_rows);
  Tensors figures = {norms.norm(), norms.eq(0).sum(at::kFloat)};
  for (const auto& [name, sum] : sums) figures.push_back(sum);
  if (!statistics_.empty()) figures.push_back(at::cat(statistics_).sum());
  const Tensor read = at::stack(figures).to(at::kCPU, at::kDouble);  // the step's one wait for the device
  const std::span values(read.const_data_ptr<double>(), figures.size());

  StepResult result{.gradient_norm = values[0] * first_count / count,
                    .gradient_scale = first_count / count,
                    .is_finite = std::ranges::all_of(values, [](double value) { return std::isfinite(value); }),
                    .gradients = norms.numel(),
                    .zero_gradients = static_cast<int64_t>(values[1]),
                    .check_seconds = watch.seconds()};
  for (size_t i = 2; const auto& [name, sum] : sums) result.tallies[name] = values[i++] / count;
  result.loss = result.tallies.extract("loss").mapped();
  return result;
}

void Learner::undo() {
  optimizer_.clear_gradients();
  int64_t offset = 0;
  for (const Tensor& statistic : statistics_) {
    statistic.copy_(statistics_before_.narrow(0, offset, statistic.numel()));
    offset += statistic.numel();
  }
}

void Learner::trace_and_throw(std::span<const Batch> batches, Rng rng, double rate) {
  const Finding finding =
      trace_non_finite(dataset_, model_->parameters, batches, rate, [&](const Batch& batch, const Observer& observer) {
        undo();
        find_gradients({&batch, 1}, rng, observer);
      });
  undo();
  throw Fault(finding);
}

StepResult Learner::step(std::span<const Batch> batches, double rate, Rng rng, const Observer& observer) {
  if (!statistics_.empty()) statistics_before_ = at::cat(statistics_);
  StepResult result;
  try {
    result = find_gradients(batches, rng, observer);
    while (!kernels_.kernels().verify_pending()) {
      undo();
      result = find_gradients(batches, rng);
    }
  } catch (...) {
    undo();
    throw;
  }
  const double clipping = clip_ > 0 ? std::min(1.0, clip_ / (result.gradient_norm + 1e-6)) : 1;
  if (!result.is_finite || rate * clipping * result.gradient_norm > kLargestUpdate) trace_and_throw(batches, rng, rate);
  const double scale = result.gradient_scale * clipping;
  // No element is larger than the norm, which most often saves a pass over the gradients.
  if (clip_value_ > 0 && clipping * result.gradient_norm > clip_value_) optimizer_.clamp_gradients(clip_value_ / scale);
  optimizer_.update(rate, scale);
  return result;
}

}  // namespace candor
