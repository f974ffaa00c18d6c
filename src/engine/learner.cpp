#include "engine/learner.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "diag/progress.h"
#include "engine/audit.h"
#include "engine/non_finite.h"
#include "engine/peers.h"
#include "formats/finding_json.h"
#include "ops/out_of_memory.h"
#include "ranks/ranks.h"
#include "ranks/tensors.h"

namespace candor {
namespace {

// An update of this size could overflow a weight, though all that goes into it is finite.
constexpr double kLargestUpdate = 1e30;
// A step's figures begin with the norm of all gradients, and the number that are zero.
constexpr int64_t kGradientFigures = 2;

std::map<std::string, Tensor> zeroed(std::map<std::string, Tensor> tallies) {
  for (auto& [name, tally] : tallies) tally = tally * 0;
  return tallies;
}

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
      parameters_(model_->parameters.trainable()),
      optimizer_(optimizer_spec(config, job), parameters_),
      shares_norms_(ranks::count() > 1 && config.text("batch-norm") == "sync"),
      statistics_(model_->parameters.statistics()) {
  optimizer_.restore(job.optimizer_state);
  if (ranks::count() > 1) buckets_.emplace(parameters_);
  if (config.is_on("cuda-graphs") && obstacle_to_replay(config, job, kernels.context().device).empty())
    replay_.emplace(make_cuda_graph(), model_->parameters,
                    [this](const Tensors& batch) { return pass(batch, 0, Rng(0), {}); });
}

Losses Learner::pass(const Tensors& batch, double divisor, Rng rng, const Observer& observer, const Share* share,
                     bool is_last, const Tensors* on_host) {
  const RankPeers peers(share);
  nn::StepContext context = kernels_.context();
  context.training = true;
  context.rng = rng;
  context.on_host = on_host;
  context.observer = observer;
  context.peers = ranks::count() > 1 ? &peers : nullptr;
  context.first_row = share != nullptr ? share->first_row : 0;
  context.shares_norms = shares_norms_;
  Losses losses = model_->loss(batch, context);
  if (share != nullptr && share->is_stand_in) losses = {.sum = losses.sum * 0, .tallies = zeroed(losses.tallies)};
  const Tensor mean = losses.sum / (divisor == 0 ? static_cast<double>(losses.count) : divisor);
  if (share != nullptr && is_last) {
    buckets_.value().backward(mean);
  } else {
    mean.backward();
  }
  losses.sum = losses.sum.detach();
  return losses;
}

// The step's count is not known until its end, so the passes divide by another and the update makes up the difference.
Learner::Totals Learner::pass_all(std::span<const Batch> batches, Rng rng, const Observer& observer,
                                  std::span<const Share> shares) {
  const at::Device device = kernels_.context().device;
  Totals totals{.divisor = shares.empty() ? 0 : static_cast<double>(shares.front().whole_rows)};
  for (size_t i = 0; i < batches.size(); ++i) {
    const Batch& batch = batches[i];
    const Share* share = shares.empty() ? nullptr : &shares[i];
    Tensors inputs;
    for (const Tensor& tensor : batch.tensors) inputs.push_back(tensor.to(tensor.options().device(device), true));
    Losses losses;
    try {
      losses =
          replay_ && !observer && batches.size() == 1
              ? replay_->run(inputs)
              : pass(inputs, totals.divisor, rng.fork(share != nullptr ? share->first_of_whole : batch.ids.front()),
                     observer, share, i + 1 == batches.size(), &batch.tensors);
    } catch (const RowFault& fault) {
      if (fault.row >= std::ssize(batch.ids)) throw;
      throw Fault(naming_sample(fault.finding(), dataset_.origin(batch.ids[fault.row])));
    }
    totals.count += static_cast<double>(losses.count);
    if (totals.divisor == 0) totals.divisor = totals.count;
    if (batches.size() == 1 && shares.empty()) totals.used_rows = losses.used_rows;
    losses.tallies["loss"] = losses.sum;
    for (const auto& [name, tally] : losses.tallies) {
      const Tensor value = tally.detach().to(at::kFloat);
      totals.sums[name] = totals.sums.contains(name) ? totals.sums[name] + value : value;
    }
  }
  return totals;
}

// All that the ranks must tell each other about a step goes in one sum, since each costs a round of the network.
Tensor Learner::sum_over_ranks(const Tensor& figures, Totals& totals, StepResult& result) {
  std::vector<double> own = buckets_.value().had_gradients();
  own.push_back(totals.count);
  own.push_back(kernels_.kernels().verify_pending() ? 0 : 1);
  const Tensor all =
      at::cat({at::tensor(own, at::kDouble).to(at::TensorOptions(figures.device()), /*non_blocking=*/true),
               figures.to(at::kDouble)});
  // The gradients are the same everywhere, but their norm may round differently, and with it the clipping.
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

StepResult Learner::find_gradients(std::span<const Batch> batches, Rng rng, const Observer& observer,
                                   std::span<const Share> shares) {
  optimizer_.clear_gradients();
  Totals totals;
  try {
    totals = pass_all(batches, rng, observer, shares);
  } catch (const c10::Error& error) {
    // One rank can't take a step again alone. But each has rehearsed alone, at the shapes that it will meet.
    if (ops::is_out_of_memory(error) || !shares.empty() || !kernels_.kernels().has_detour_for_failure()) throw;
    if (statistics_before_.defined()) undo();
    return find_gradients(batches, rng, observer, shares);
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
  // The step's one wait for the device.
  const Tensor read = shares.empty() ? at::stack(figures).to(at::kCPU, at::kDouble)
                                     : sum_over_ranks(at::stack(figures), totals, result);
  const std::span values(read.const_data_ptr<double>(), figures.size());

  result.gradient_norm = values[0] * totals.divisor / totals.count;
  result.gradient_scale = totals.divisor / totals.count;
  result.is_finite = std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  result.zero_gradients += static_cast<int64_t>(values[1]);
  for (size_t i = kGradientFigures; const auto& [name, sum] : totals.sums)
    result.tallies[name] = values[i++] / totals.count;
  result.loss = result.tallies.extract("loss").mapped();
  result.check_seconds = watch.seconds();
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

// Each rank looks at its own samples, alone, so that a NaN from another's can't mislead it.
void Learner::trace_and_throw(std::span<const Batch> batches, Rng rng, double rate, std::span<const Share> shares) {
  Finding finding =
      trace_non_finite(dataset_, model_->parameters, batches, rate, [&](const Batch& batch, const Observer& observer) {
        undo();
        find_gradients({&batch, 1}, rng, observer);
      });
  undo();
  if (shares.empty()) throw Fault(finding);
  finding.where.rank = ranks::rank();
  const std::vector<Json> all = ranks::gather("tracing a NaN", finding_json(finding));
  const auto found =
      std::ranges::find_if(all, [](const Json& own) { return !finding_from_json(own).where.layer.empty(); });
  throw Fault(finding_from_json(found == all.end() ? all.front() : *found));
}

StepResult Learner::step(std::span<const Batch> batches, double rate, Rng rng, const Observer& observer,
                         std::span<const Share> shares) {
  if (!statistics_.empty()) statistics_before_ = at::cat(statistics_);
  StepResult result;
  try {
    result = find_gradients(batches, rng, observer, shares);
    while (!kernels_.kernels().verify_pending() || !result.routes_held) {
      undo();
      result = find_gradients(batches, rng, {}, shares);
    }
  } catch (...) {
    undo();
    throw;
  }
  const double clipping = clip_ > 0 ? std::min(1.0, clip_ / (result.gradient_norm + 1e-6)) : 1;
  if (!result.is_finite || rate * clipping * result.gradient_norm > kLargestUpdate)
    trace_and_throw(batches, rng, rate, shares);
  const double scale = result.gradient_scale * clipping;
  // No element is larger than the norm, which most often saves a pass over the gradients.
  if (clip_value_ > 0 && clipping * result.gradient_norm > clip_value_) optimizer_.clamp_gradients(clip_value_ / scale);
  is_torn_ = true;
  optimizer_.update(rate, scale);
  is_torn_ = false;
  return result;
}

}  // namespace candor
