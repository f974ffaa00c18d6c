#include "engine/trainer.h"

#include <ATen/core/grad_mode.h>
#include <fmt/format.h>

#include <cmath>

#include "diag/activity.h"
#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/agreement.h"
#include "engine/course.h"
#include "engine/evaluate.h"
#include "engine/failure.h"
#include "engine/peers.h"
#include "engine/stop_signal.h"
#include "ops/tensor_heap.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

constexpr int64_t kUntimedSteps = 2;
constexpr int64_t kMostStepsListed = 1000;
constexpr size_t kMostRollbacks = 10;

void load_weights(const Model& model, const nn::NamedTensors& weights) {
  const at::NoGradGuard no_gradients;
  for (const nn::Parameter& parameter : model.parameters.all()) {
    const Tensor stored = nn::find_tensor(weights, parameter.name);
    // A recurrent layer's state has the size of a rank's batch, and starts afresh if that has changed.
    if (!parameter.is_statistic || stored.sizes() == parameter.value.sizes()) parameter.value.copy_(stored);
  }
}

// JSON has no NaN, and a loss that is not finite is as bad as any.
double loss_in(const Json& metrics) {
  const double loss = metrics.at("loss");
  return std::isfinite(loss) ? loss : std::numeric_limits<double>::max();
}

}  // namespace

Trainer::Trainer(const Recipe& recipe, Checked checked, const Request& request, RunFolder* folder, bool resume)
    : recipe_(recipe),
      checked_(std::move(checked)),
      job_(checked_.job),
      request_(request),
      config_(request.config),
      rng_(config_.integer("seed")),
      learner_(recipe, job_, config_, *checked_.kernels),
      schedule_(schedule_of(job_, config_)) {
  checked_.job.start.weights.clear();
  checked_.job.optimizer_state.clear();
  if (folder != nullptr) scribe_.emplace(recipe, job_, request, *folder, learner_);
  if (resume) {
    load_last();
  } else {
    take_from_first(learner_.model().parameters.values());  // processors may round their draws differently
    position_.epoch = job_.start.epochs;
    position_.step = first_step_of(job_, schedule_);
  }
  if (job_.regimen) position_.epoch = (position_.step - (position_.samples > 0 ? 1 : 0)) / schedule_.epoch_steps();
  if (scribe_) scribe_->begin(position_, resume);
}

void Trainer::load_last() {
  if (scribe_) {
    const Checkpoint last = view_checkpoint(scribe_->folder().paths().last());
    load_weights(learner_.model(), last.weights);
    learner_.optimizer().restore(last.optimizer_state);
    position_ = last.header.position;
  }
  share_position();
  take_from_first(learner_.model().parameters.values());
  take_from_first(learner_.optimizer().state());
  is_last_unproven_ = true;
}

void Trainer::share_position() {
  if (ranks::count() > 1) position_ = position_from(ranks::from_first([&] { return position_json(position_); }));
}

bool Trainer::is_over() const {
  const bool has_stalled = config_.has("patience") && position_.epochs_since_best >= config_.integer("patience");
  return has_stalled || schedule_.is_over(position_.step, position_.epoch);
}

bool Trainer::take_step(Loader& loader, std::span<const Share>& shares, ProgressBar& bar) {
  const Stopwatch watch;
  std::vector<Batch> batches;
  int64_t samples = 0;
  while (loader.has_more() && std::ssize(batches) < config_.integer("accumulate")) {
    batches.push_back(loader.next());
    samples += shares.empty() ? std::ssize(batches.back().ids) : shares[batches.size() - 1].whole_rows;
  }
  const double waited = watch.seconds();
  const std::span<const Share> own = shares.first(std::min(batches.size(), shares.size()));
  shares = shares.subspan(own.size());
  rate_ = schedule_.rate(position_.step, position_.epoch, position_.plateau) * rate_factor(position_);
  Observer observer;
  if (death_watch_.wants_to_see()) observer = std::bind_front(&DeathWatch::see, &death_watch_);
  StepResult result;
  try {
    result = learner_.step(batches, rate_, rng_.fork("step").fork(position_.step), observer, own);
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    const int64_t onset = position_.trend.onset;
    // Only weights that ran away are its cause: a lower rate would not mend a sample.
    if (finding.code != Code::NonFinite || (onset == 0 && finding.cause.empty())) throw;
    if (roll_back(onset > 0 ? onset : position_.step + 1)) return false;
    if (onset > 0) finding.related.push_back({.note = divergence_watch_.onset_text(position_.trend)});
    throw Fault(finding);
  }
  ++position_.step;
  position_.samples += samples;
  const bool has_diverged = divergence_watch_.note_step(result, learner_, position_);
  if (scribe_) {
    scribe_->exhibition().spend("waiting for data", waited);
    scribe_->exhibition().spend("steps", watch.seconds() - waited);
  }
  note_step(result, samples, watch.seconds(), bar);
  if (!has_diverged) return true;

  Finding finding = divergence_watch_.finding(position_.trend, rate_);
  if (config_.text("on-diverge") == "warn") {
    say(render(finding, {}));
    return true;
  }
  if (roll_back(position_.trend.onset)) return false;
  if (rolls_back())
    finding.fix = "a lower rate has not helped: check the schedule, and the scale of the inputs and targets";
  finding.severity = Severity::Error;
  throw Fault(finding);
}

void Trainer::note_step(const StepResult& result, int64_t samples, double seconds, ProgressBar& bar) {
  death_watch_.note_step(result.zero_gradients, result.gradients);
  if (!scribe_) return;
  if (death_watch_.has_news()) say(render(*death_watch_.finding(position_.step), {}));
  if (std::exchange(is_last_unproven_, false) && rolls_back() && position_.trend.onset == 0)
    scribe_->folder().keep_last_as(scribe_->folder().paths().good());

  Json record = {{"step", position_.step},
                 {"epoch", position_.epoch + 1},
                 {"loss", result.loss},
                 {"lr", rate_},
                 {"samples", samples}};
  for (const auto& [name, value] : result.tallies) record[name] = value;
  scribe_->note_step(record);
  if (++steps_taken_ > kUntimedSteps) {
    timed_seconds_ += seconds;
    timed_samples_ += samples;
    request_.result["samples_per_second"] = static_cast<double>(timed_samples_) / timed_seconds_;
  }
  const double speed = request_.result.value("samples_per_second", static_cast<double>(samples) / seconds);
  bar.show(position_.step, fmt::format("loss {:.3f}  {:.1f} samples/s", result.loss, speed));
}

bool Trainer::roll_back(int64_t onset) {
  if (!rolls_back() || position_.rollbacks.size() == kMostRollbacks) return false;
  if (scribe_) {
    scribe_->go_back_to_good([&](Position& good) {
      good.rollbacks = position_.rollbacks;
      good.rollbacks.push_back({onset, good.step});
      // The best checkpoint may be later than the good one, and is still the best.
      std::tie(good.best_step, good.best_score, good.best_loss) =
          std::tie(position_.best_step, position_.best_score, position_.best_loss);
    });
  }
  load_last();
  death_watch_ = {};
  divergence_watch_ = {};
  say(fmt::format("the run diverged from step {} on: back to step {}, at a tenth of the rate", onset, position_.step));
  return true;
}

BatchPlan Trainer::next_batches() const {
  const int64_t batch_size = config_.integer("batch-size");
  if (job_.regimen) {
    const int64_t end = std::min(schedule_.steps(), (position_.epoch + 1) * schedule_.epoch_steps());
    const int64_t steps = std::clamp<int64_t>(end - position_.step, 0, kMostStepsListed);
    const int64_t step_samples = batch_size * config_.integer("accumulate");
    return batches_in_order(steps * step_samples, batch_size, position_.step * step_samples);
  }
  BatchPlan plan = shuffled_batches(job_.training->size(), batch_size, rng_.fork("order").fork(position_.epoch),
                                    job_.training->costs());
  auto first = plan.begin();
  for (int64_t skipped = 0; first != plan.end() && skipped < position_.samples; ++first) skipped += std::ssize(*first);
  plan.erase(plan.begin(), first);
  return plan;
}

Trainer::Ending Trainer::train_epoch(ProgressBar& bar) {
  const Rng rng = rng_.fork("samples").fork(job_.regimen ? 0 : position_.epoch);
  while (true) {
    BatchPlan plan = next_batches();
    const std::vector<Share> shares = share_out(plan);
    std::span<const Share> shares_left = shares;
    Loader loader(*job_.training, std::move(plan), rng, request_.machine);
    while (loader.has_more() && !is_over()) {
      throw_if_stopped();
      if (!take_step(loader, shares_left, bar)) return Ending::Rollback;
      if (scribe_ && scribe_->is_save_due(position_.step)) save_last();
      if (scribe_ && scribe_->is_publishing_due()) publish("running");
    }
    if (!job_.regimen) return loader.has_more() ? Ending::Run : Ending::Epoch;
    if (position_.step == (position_.epoch + 1) * schedule_.epoch_steps()) return Ending::Epoch;
    if (is_over()) return Ending::Run;
  }
}

Evaluation Trainer::score(const ValidationSet& samples, Purpose purpose) {
  const Stopwatch watch;
  nn::StepContext context = checked_.kernels->context();
  if (purpose == Purpose::Reporting) context.precision = c10::kFloat;
  Evaluation evaluation = evaluate(learner_.model(), samples, request_.machine, context);
  if (scribe_) scribe_->exhibition().spend("validation", watch.seconds());
  return evaluation;
}

Evaluation Trainer::score_with_further(const ValidationSet& samples, Purpose purpose) {
  Evaluation evaluation = score(samples, purpose);
  for (const auto& further : job_.further_validation) evaluation.metrics.update(score(*further, purpose).metrics);
  return evaluation;
}

Json Trainer::validate(int64_t epoch) {
  // Each rank has statistics of its own, unless batch norm is synchronised. Those of rank 0 are the model's.
  const RankState own(learner_.model().parameters);
  const Evaluation evaluation = score_with_further(*job_.validation, Purpose::Picking);
  if (scribe_) scribe_->exhibition().show_scores(job_, *job_.validation, evaluation, /*is_final=*/false);

  if (scribe_) scribe_->note_validation(position_.step, epoch, evaluation.metrics);
  return evaluation.metrics;
}

bool Trainer::note_score(const Json& metrics, bool is_whole) {
  const Metric metric = recipe_.metric();
  if (!metrics.contains(metric.name)) return false;  // then the last checkpoint stands for the run
  const double score = std::isfinite(metrics.at(metric.name).get<double>()) ? metrics.at(metric.name).get<double>()
                       : metric.higher_is_better                            ? std::numeric_limits<double>::lowest()
                                                                            : std::numeric_limits<double>::max();
  const bool is_better = position_.best_step < 0 || metric.beats(score, position_.best_score);
  if (is_better || (score == position_.best_score && loss_in(metrics) < position_.best_loss)) {
    position_.best_step = position_.step;
    position_.best_score = score;
    position_.best_loss = loss_in(metrics);
    position_.epochs_since_best = 0;
    return true;
  }
  if (is_whole) ++position_.epochs_since_best;
  return false;
}

void Trainer::close_epoch(bool is_whole) {
  const Json validation = job_.validation ? validate(position_.epoch + 1) : Json();
  if (scribe_) write_epoch_down(validation, is_whole);
  share_position();
}

// A run that --max-steps ends inside an epoch is scored too, but its schedule is left as it was, to be resumed.
void Trainer::write_epoch_down(const Json& validation, bool is_whole) {
  const int64_t epoch = position_.epoch + 1;
  const Json training = scribe_.value().training_metrics(epoch);
  const Json& metrics = job_.validation ? validation : training;
  const bool is_best = job_.validation && note_score(metrics, is_whole);
  std::string line = job_.regimen ? fmt::format("step {}/{}", position_.step, schedule_.steps())
                                  : fmt::format("epoch {}/{}", epoch, schedule_.epochs());
  line += "  training: " + metrics_text(training);
  if (const std::string name = recipe_.metric().name; validation.contains(name))
    line += "  validation: " + metrics_text({{name, metrics.at(name)}, {"loss", metrics.at("loss")}});
  say(line + (is_best ? "  (best)" : ""));
  position_.evaluated_step = position_.step;
  if (is_whole) {
    if (metrics.contains("loss")) position_.plateau.observe(loss_in(metrics), config_.integer("plateau-patience"));
    position_.epoch = epoch;
    position_.samples = 0;
  }
  // These come before the last checkpoint: if the process dies between them, a resume writes them again.
  if (is_best) scribe_->save_best(position_);
  if (is_whole && config_.has("export-every") && epoch % config_.integer("export-every") == 0)
    scribe_->export_snapshot(epoch);
  save_last();
  if (scribe_->is_publishing_cheap()) publish("running");
}

void Trainer::train() {
  const Activity activity("training");
  publish("running");
  if (job_.regimen && job_.regimen->validates_first && job_.validation && position_.records == 0)
    validate(position_.epoch);
  if (scribe_ && rolls_back() && !std::filesystem::exists(scribe_->folder().paths().good())) {
    save_last();
    scribe_->folder().keep_last_as(scribe_->folder().paths().good());
  }
  ProgressBar bar("step", schedule_.steps(), position_.step);
  // A run that was stopped between its last step and that step's validation still owes the validation.
  while (!is_over() || (position_.samples > 0 && position_.evaluated_step != position_.step)) {
    if (const Ending ending = train_epoch(bar); ending != Ending::Rollback) close_epoch(ending == Ending::Epoch);
  }
  if (!schedule_.is_over(position_.step, position_.epoch)) {
    say(fmt::format("stopping early: no better {} for {}", recipe_.metric().name,
                    counted(position_.epochs_since_best, job_.regimen ? "test" : "epoch")));
  }
  if (scribe_) scribe_->end_journal(position_.step, true);
}

void Trainer::write_down(const ValidationSet& samples, const Evaluation& evaluation) {
  if (!scribe_) return;
  for (const auto& [name, text] : evaluation.files) write_file(scribe_->folder().paths().folder / name, text);
  for (const Finding& finding : evaluation.findings) request_.findings.add(finding);
  scribe_->exhibition().show_scores(job_, samples, evaluation, /*is_final=*/true);
}

void Trainer::finish() {
  const Activity activity("scoring the best checkpoint");
  Json& result = request_.result;
  const bool is_last_best = position_.best_step < 0 || position_.best_step == position_.step;
  if (job_.final_validation && !is_last_best) {
    take_from_first(learner_.model().parameters.values());
    result["final_metrics"] = score_with_further(*job_.final_validation, Purpose::Reporting).metrics;
  }
  ops::release_tensor_heap();  // makes room for the file
  if (scribe_ && position_.best_step >= 0)
    load_weights(learner_.model(), view_checkpoint(scribe_->folder().paths().best()).weights);
  take_from_first(learner_.model().parameters.values());
  if (job_.final_validation) {
    const Evaluation best = score_with_further(*job_.final_validation, Purpose::Reporting);
    write_down(*job_.final_validation, best);
    result.update({{"metrics", best.metrics}, {"by_class", best.by_class}});
    if (!best.interval.empty()) result["interval"] = best.interval;
    if (is_last_best) result["final_metrics"] = best.metrics;
    compare_with_baseline(recipe_.metric(), best, job_.baseline, "validation", request_.findings);
  }
  if (job_.inference) write_down(*job_.inference, score(*job_.inference, Purpose::Reporting));
  if (job_.test) {
    const Evaluation test = score(*job_.test, Purpose::Reporting);
    for (const Finding& finding : test.findings) request_.findings.add(finding);
    result["test_metrics"] = test.metrics;
  }
  pool_findings(request_.findings);
  if (!scribe_) return;
  if (!job_.final_validation) {
    compare_with_baseline(recipe_.metric(), {.metrics = scribe_->training_metrics(position_.epoch)}, job_.baseline,
                          "training", request_.findings);
  }
  scribe_->exhibition().review_training(
      job_, request_.result, position_.step / ranks::count(), [&](const ValidationSet& samples) {
        return evaluate_alone(learner_.model(), samples, request_.machine, checked_.kernels->context());
      });
}

void Trainer::save_last() {
  scribe_.value().save_last(position_);
  is_last_unproven_ = true;
}

void Trainer::publish(const char* state) {
  if (!scribe_) return;
  // A dead layer may yet come back to life, and a loss down again, so they join the command's findings only at the end.
  Findings so_far;
  Findings& findings = std::string_view(state) == "running" ? (so_far = request_.findings) : request_.findings;
  if (const auto death = death_watch_.finding(position_.step); death && !findings.has(Code::LayerDead))
    findings.add(*death);
  if (position_.trend.has_diverged && !findings.has(Code::Diverged) && !findings.has(Code::NonFinite))
    findings.add(divergence_watch_.finding(position_.trend, rate_));
  if (!position_.rollbacks.empty()) findings.add(rollbacks_finding(position_.rollbacks));
  if (const auto closed = closed_output()) findings.add(*closed);
  scribe_->publish(state, position_, findings);
}

void Trainer::stop(Finding finding, bool weights_are_current) {
  if (finding.code == Code::Interrupted) finding.fix = "run the same command with --resume";
  // After a fault of our own the state is in doubt, after a failed write another would fail too, and weights that
  // have diverged are worth less than the last checkpoint.
  bool can_write = scribe_ && finding.code != Code::WriteFailed;
  if (can_write && finding.code != Code::InternalError && finding.code != Code::Diverged) {
    try {
      if (weights_are_current) save_last();
      if (weights_are_current && finding.code == Code::Interrupted) scribe_->end_journal(position_.step, false);
      finding.related.push_back(
          {{.file = scribe_->folder().paths().last().string()}, fmt::format("holds step {}", position_.step)});
    } catch (const std::exception& error) {
      request_.findings.add(finding_for(error));
      can_write = false;
    }
  }
  request_.findings.add(std::move(finding));
  if (can_write) publish(request_.findings.has_errors() ? "failed" : "interrupted");
}

void Trainer::run() {
  bool weights_are_current = true;
  try {
    train();
    weights_are_current = false;
    finish();
    publish("finished");
  } catch (const std::exception& error) {
    stop(finding_for(error), weights_are_current && !learner_.is_torn());
  }
}

}  // namespace candor
