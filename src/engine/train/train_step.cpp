#include "engine/train/train_step.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "data/audit.h"
#include "diag/progress.h"
#include "engine/options.h"
#include "engine/train/non_finite.h"
#include "engine/train/peers.h"
#include "formats/finding_json.h"
#include "ops/tensor_heap.h"
#include "ranks/ranks.h"
#include "ranks/tensors.h"

namespace candor {
namespace {

// An update this large could overflow a weight, even though all its inputs are finite.
constexpr double kLargestUpdate = 1e30;
// A step's figures begin with the total gradient norm and the number of gradients that are zero.
constexpr int64_t kGradientFigures = 2;

std::map<std::string, Tensor> zeroed(std::map<std::string, Tensor> metrics) {
  for (auto& [name, tally] : metrics) tally = tally * 0;
  return metrics;
}

nn::OptimizerSpec optimizer_spec(const Config& config, const Job& job) {
  if (job.caffe_rule)
    return {.momentum = config.value(opt::kMomentum),
            .weight_decay = config.value(opt::kWeightDecay),
            .caffe = job.caffe_rule,
            .averaged_share = config.value(opt::kAverageWeights)};
  using enum nn::OptimizerSpec::Kind;
  const std::map<std::string, nn::OptimizerSpec::Kind> kinds = {{"sgd", Sgd}, {"adam", Adam}, {"adamw", AdamW}};
  const bool nesterov = config.is_on(opt::kNesterov) && config.value(opt::kMomentum) > 0;
  return {.kind = kinds.at(config.value(opt::kOptimizer)),
          .momentum = config.value(opt::kMomentum),
          .dampening = nesterov ? 0 : config.value(opt::kDampening),
          .nesterov = nesterov,
          .weight_decay = config.value(opt::kWeightDecay),
          .rate_scale = job.rate_scale,
          .averaged_share = config.value(opt::kAverageWeights)};
}

std::unique_ptr<Model> starting_model(const Recipe& recipe, const Job& job, const Config& config, at::Device device) {
  auto model = load_model(recipe, job.start, device, Rng(config.value(opt::kSeed)).fork("weights"));
  model->parameters.freeze(job.is_frozen);
  return model;
}

}  // namespace

std::unique_ptr<Model> load_model(const Recipe& recipe, const Trained& trained, at::Device device, Rng rng) {
  auto model = recipe.build(trained.spec);
  model->parameters.initialise(trained.weights, rng, device);
  return model;
}

TrainStep::TrainStep(const Recipe& recipe, const Job& job, const Config& config, VerifiedKernels& kernels)
    : dataset_(*job.training),
      kernels_(kernels),
      precision_(job.trains_in_int16 ? at::kShort : kernels.context().precision),
      convolves_in_int16_(job.convolves_in_int16),
      clip_(config.value(opt::kClip)),
      clip_value_(config.value(opt::kClipValue)),
      model_(starting_model(recipe, job, config, kernels.context().device)),
      parameters_(model_->parameters.trainable()),
      optimizer_(optimizer_spec(config, job), parameters_),
      shares_norms_(ranks::count() > 1 && config.value(opt::kBatchNorm) == "sync"),
      statistics_(model_->parameters.statistics()) {
  optimizer_.restore(job.optimizer_state);
  if (ranks::count() > 1) buckets_.emplace(parameters_);
  if (config.is_on(opt::kCudaGraphs) && why_no_cuda_graph(config, job, kernels.context().device).empty())
    replay_.emplace(make_cuda_graph(), model_->parameters,
                    [this](const Tensors& batch) { return pass(batch, 0, Rng(0), {}); });
}

Losses TrainStep::pass(const Tensors& batch, double divisor, Rng rng, const Observer& observer, const BatchShard* shard,
                       bool is_last, const Tensors* on_host) {
  const RankPeers peers(shard);
  nn::StepContext context = kernels_.context();
  context.precision = precision_;
  context.allows_int16 = convolves_in_int16_;
  context.training = true;
  context.rng = rng;
  context.on_host = on_host;
  context.observer = observer;
  context.peers = ranks::count() > 1 ? &peers : nullptr;
  context.first_row = shard != nullptr ? shard->first_row : 0;
  context.shares_norms = shares_norms_;
  Losses losses = model_->loss(batch, context);
  if (shard != nullptr && shard->is_stand_in) losses = {.sum = losses.sum * 0, .metrics = zeroed(losses.metrics)};
  const Tensor mean = losses.sum / (divisor == 0 ? static_cast<double>(losses.count) : divisor);
  if (shard != nullptr && is_last) {
    buckets_.value().backward(mean);
  } else {
    mean.backward();
  }
  losses.sum = losses.sum.detach();
  return losses;
}

// The step's total count is unknown until its end, so the passes use a provisional divisor and the update rescales.
TrainStep::Totals TrainStep::pass_all(std::span<const Batch> batches, Rng rng, const Observer& observer,
                                      std::span<const BatchShard> shards) {
  const at::Device device = kernels_.context().device;
  Totals totals{.divisor = shards.empty() ? 0 : static_cast<double>(shards.front().whole_rows)};
  for (size_t i = 0; i < batches.size(); ++i) {
    const Batch& batch = batches[i];
    const BatchShard* shard = shards.empty() ? nullptr : &shards[i];
    Tensors inputs;
    for (const Tensor& tensor : batch.tensors) inputs.push_back(tensor.to(tensor.options().device(device), true));
    Losses losses;
    try {
      losses =
          replay_ && !observer && batches.size() == 1
              ? replay_->run(inputs)
              : pass(inputs, totals.divisor, rng.fork(shard != nullptr ? shard->first_of_whole : batch.ids.front()),
                     observer, shard, i + 1 == batches.size(), &batch.tensors);
    } catch (const RowFault& fault) {
      if (fault.row >= std::ssize(batch.ids)) throw;
      throw Fault(naming_sample(fault.finding(), dataset_.origin(batch.ids[fault.row])));
    }
    totals.count += static_cast<double>(losses.count);
    if (totals.divisor == 0) totals.divisor = totals.count;
    if (batches.size() == 1 && shards.empty()) totals.used_rows = losses.used_rows;
    losses.metrics["loss"] = losses.sum;
    for (const auto& [name, tally] : losses.metrics) {
      const Tensor value = tally.detach().to(at::kFloat);
      totals.sums[name] = totals.sums.contains(name) ? totals.sums[name] + value : value;
    }
  }
  return totals;
}

// Everything that the ranks exchange about a step goes in one all-reduce, because each costs a network round trip.
Tensor TrainStep::sum_over_ranks(const Tensor& figures, Totals& totals, StepResult& result) {
  std::vector<double> own = buckets_.value().had_gradients();
  own.push_back(totals.count);
  own.push_back(kernels_.kernels().verify_pending() ? 0 : 1);
  const Tensor all =
      at::cat({at::tensor(own, at::kDouble).to(at::TensorOptions(figures.device()), /*non_blocking=*/true),
               figures.to(at::kDouble)});
  // The gradients are equal on all ranks, but their norm may round differently. Clipping uses rank 0's, so it agrees.
  if (!ranks::is_first()) all.narrow(0, std::ssize(own), kGradientFigures).zero_();
  ranks::sum(all);
  ranks::wait_for_device();
  const Tensor read = all.cpu();
  const auto* values = read.const_data_ptr<double>();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (values[i] > 0) continue;
    parameters_[i].value.mutable_grad().reset();
    --result.gradients;
    --result.zero_gradients;
  }
  totals.count = values[parameters_.size()];
  result.routes_held = values[parameters_.size() + 1] == 0;
  return read.slice(0, std::ssize(own));
}

StepResult TrainStep::find_gradients(std::span<const Batch> batches, Rng rng, const Observer& observer,
                                     std::span<const BatchShard> shards) {
  optimizer_.clear_gradients();
  Totals totals;
  try {
    totals = pass_all(batches, rng, observer, shards);
  } catch (const c10::Error& error) {
    // A rank can't retry a shared step alone. It need not: its dry run has already tried the same shapes.
    if (ops::is_out_of_memory(error) || !shards.empty() || !kernels_.kernels().has_fallback_route()) throw;
    if (statistics_before_.defined()) undo();
    return find_gradients(batches, rng, observer, shards);
  }

  const Stopwatch watch;
  normed_.clear();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].value.grad().defined()) normed_.push_back(i);
  }
  const Tensor norms = optimizer_.gradient_norms(totals.used_rows);
  StepResult result{.gradient_norms = norms, .gradients = norms.numel()};
  Tensors figures = {norms.norm(), norms.eq(0).sum(at::kFloat)};
  for (const auto& [name, sum] : totals.sums) figures.push_back(sum);
  if (!statistics_.empty()) figures.push_back(at::cat(statistics_).sum());
  // This is the step's only synchronisation with the device.
  const Tensor read = shards.empty() ? at::stack(figures).to(at::kCPU, at::kDouble)
                                     : sum_over_ranks(at::stack(figures), totals, result);
  const std::span values(read.const_data_ptr<double>(), figures.size());

  result.gradient_norm = values[0] * totals.divisor / totals.count;
  result.gradient_scale = totals.divisor / totals.count;
  result.is_finite = std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  result.zero_gradients += static_cast<int64_t>(values[1]);
  for (size_t i = kGradientFigures; const auto& [name, sum] : totals.sums)
    result.metrics[name] = values[i++] / totals.count;
  result.loss = result.metrics.extract("loss").mapped();
  result.check_seconds = watch.seconds();
  return result;
}

void TrainStep::undo() {
  optimizer_.clear_gradients();
  int64_t offset = 0;
  for (const Tensor& statistic : statistics_) {
    statistic.copy_(statistics_before_.narrow(0, offset, statistic.numel()));
    offset += statistic.numel();
  }
}

// Each rank replays its own samples alone, so that a NaN from another rank can't mislead it.
void TrainStep::trace_and_throw(std::span<const Batch> batches, Rng rng, double rate,
                                std::span<const BatchShard> shards) {
  Finding finding =
      trace_non_finite(dataset_, model_->parameters, batches, rate, [&](const Batch& batch, const Observer& observer) {
        undo();
        find_gradients({&batch, 1}, rng, observer);
      });
  undo();
  if (shards.empty()) throw Fault(finding);
  finding.where.rank = ranks::rank();
  const std::vector<Json> all = ranks::gather("tracing a NaN", finding_json(finding));
  const auto found =
      std::ranges::find_if(all, [](const Json& own) { return !finding_from_json(own).where.layer.empty(); });
  throw Fault(finding_from_json(found == all.end() ? all.front() : *found));
}

StepResult TrainStep::step(std::span<const Batch> batches, double rate, Rng rng, const Observer& observer,
                           std::span<const BatchShard> shards) {
  const nn::Optimizer::RawWeights raw(optimizer_);
  if (!statistics_.empty()) statistics_before_ = at::cat(statistics_);
  StepResult result;
  try {
    result = find_gradients(batches, rng, observer, shards);
    while (!kernels_.kernels().verify_pending() || !result.routes_held) {
      undo();
      result = find_gradients(batches, rng, {}, shards);
    }
  } catch (...) {
    undo();
    throw;
  }
  const double clipping = clip_ > 0 ? std::min(1.0, clip_ / (result.gradient_norm + 1e-6)) : 1;
  if (!result.is_finite || rate * clipping * result.gradient_norm > kLargestUpdate)
    trace_and_throw(batches, rng, rate, shards);
  const double scale = result.gradient_scale * clipping;
  // No element exceeds the norm, so checking the norm usually saves a pass over the gradients.
  if (clip_value_ > 0 && clipping * result.gradient_norm > clip_value_) optimizer_.clamp_gradients(clip_value_ / scale);
  is_torn_ = true;
  optimizer_.update(rate, scale);
  is_torn_ = false;
  return result;
}

}  // namespace candor
