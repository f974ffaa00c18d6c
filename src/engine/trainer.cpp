#include "engine/trainer.h"

#include <ATen/core/grad_mode.h>
#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "config/config_file.h"
#include "diag/activity.h"
#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/course.h"
#include "engine/evaluate.h"
#include "engine/export.h"
#include "engine/failure.h"
#include "engine/resume.h"
#include "engine/stop_signal.h"
#include "engine/trained_samples.h"
#include "formats/finding_json.h"
#include "ops/tensor_heap.h"

namespace candor {
namespace {

constexpr double kSecondsBetweenSaves = 300;
constexpr int64_t kUntimedSteps = 2;
constexpr int64_t kMostStepsListed = 1000;

void load_weights(const Model& model, const nn::NamedTensors& weights) {
  const at::NoGradGuard no_gradients;
  for (const auto& [name, value] : model.parameters.values()) value.copy_(nn::find_tensor(weights, name));
}

// JSON has no NaN, and a loss that is not finite is as bad as any.
double loss_in(const Json& metrics) {
  const double loss = metrics.at("loss");
  return std::isfinite(loss) ? loss : std::numeric_limits<double>::max();
}

}  // namespace

Trainer::Trainer(const Recipe& recipe, Checked checked, const Request& request, RunFolder& folder, bool resume)
    : recipe_(recipe),
      checked_(std::move(checked)),
      job_(checked_.job),
      request_(request),
      config_(request.config),
      folder_(folder),
      rng_(config_.integer("seed")),
      learner_(recipe, job_, config_, *checked_.kernels),
      schedule_(schedule_of(job_, config_)),
      resumes_(resume) {
  checked_.job.start.weights.clear();
  checked_.job.optimizer_state.clear();
  if (resume) {
    const Checkpoint last = view_checkpoint(folder.paths().last());
    load_weights(learner_.model(), last.weights);
    learner_.optimizer().restore(last.optimizer_state);
    position_ = last.header.position;
  } else {
    position_.epoch = job_.start.epochs;
    position_.step = first_step_of(job_, schedule_);
  }
  if (job_.regimen) position_.epoch = (position_.step - (position_.samples > 0 ? 1 : 0)) / schedule_.epoch_steps();
  write_file(folder.paths().config(), config_file_text(config_, recipe.name()));
  write_trained_samples(folder.paths(), job_.training_contents);
  folder.keep_records(position_.records);
}

bool Trainer::is_over() const {
  const bool has_stalled = config_.has("patience") && position_.epochs_since_best >= config_.integer("patience");
  return has_stalled || schedule_.is_over(position_.step, position_.epoch);
}

void Trainer::take_step(Loader& loader, ProgressBar& bar) {
  const Stopwatch watch;
  std::vector<Batch> batches;
  int64_t samples = 0;
  while (loader.has_more() && std::ssize(batches) < config_.integer("accumulate")) {
    samples += std::ssize(batches.emplace_back(loader.next()).ids);
  }
  const double rate = schedule_.rate(position_.step, position_.epoch, position_.plateau);
  Observer observer;
  if (death_watch_.wants_to_see()) observer = std::bind_front(&DeathWatch::see, &death_watch_);
  const StepResult result = learner_.step(batches, rate, rng_.fork("step").fork(position_.step), observer);
  ++position_.step;
  position_.samples += samples;
  death_watch_.note_step(result.zero_gradients, result.gradients);
  if (death_watch_.has_news()) say(render(*death_watch_.finding(position_.step), {}));

  Json record = {{"step", position_.step},
                 {"epoch", position_.epoch + 1},
                 {"loss", result.loss},
                 {"lr", rate},
                 {"samples", samples}};
  for (const auto& [name, value] : result.tallies) record[name] = value;
  folder_.append(std::move(record));
  if (++steps_taken_ > kUntimedSteps) {
    timed_seconds_ += watch.seconds();
    timed_samples_ += samples;
    request_.result["samples_per_second"] = static_cast<double>(timed_samples_) / timed_seconds_;
  }
  if (job_.journal) job_.journal->note_step(folder_.records().back(), learner_.model(), learner_.optimizer());
  const double speed = request_.result.value("samples_per_second", static_cast<double>(samples) / watch.seconds());
  bar.show(position_.step, fmt::format("loss {:.3f}  {:.1f} samples/s", result.loss, speed));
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

bool Trainer::train_epoch(ProgressBar& bar) {
  const Rng rng = rng_.fork("samples").fork(job_.regimen ? 0 : position_.epoch);
  while (true) {
    Loader loader(*job_.training, next_batches(), rng, request_.machine);
    while (loader.has_more() && !is_over()) {
      throw_if_stopped();
      take_step(loader, bar);
      const bool is_due = config_.has("save-every") && position_.step % config_.integer("save-every") == 0;
      if (is_due || since_save_.seconds() > kSecondsBetweenSaves) save_last();
    }
    if (!job_.regimen) return !loader.has_more();
    if (position_.step == (position_.epoch + 1) * schedule_.epoch_steps()) return true;
    if (is_over()) return false;
  }
}

void Trainer::add_further_metrics(Json& metrics) {
  for (const auto& samples : job_.further_validation)
    metrics.update(evaluate(learner_.model(), *samples, request_.machine, checked_.kernels->context()).metrics);
}

Json Trainer::validate(int64_t epoch) {
  Json metrics = evaluate(learner_.model(), *job_.validation, request_.machine, checked_.kernels->context()).metrics;
  add_further_metrics(metrics);
  folder_.append({{"step", position_.step}, {"epoch", epoch}, {"metrics", metrics}});
  if (job_.journal) job_.journal->note_validation(position_.step, metrics);
  return metrics;
}

Json Trainer::training_metrics(int64_t epoch) const {
  std::map<std::string, double> sums;
  double samples = 0;
  for (const Json& record : std::views::reverse(folder_.records())) {
    if (record.at("epoch") < epoch) break;
    if (record.at("epoch") > epoch || !record.contains("samples")) continue;
    const double weight = record.at("samples");
    samples += weight;
    for (const std::string& name : {std::string("loss"), recipe_.metric().name}) {
      if (record.contains(name)) sums[name] += weight * record.at(name).get<double>();
    }
  }
  Json means = Json::object();
  for (const auto& [name, sum] : sums) means[name] = sum / samples;
  return means;
}

void Trainer::note_score(const Json& metrics, bool is_whole) {
  const Metric metric = recipe_.metric();
  if (!metrics.contains(metric.name)) return;  // then the last checkpoint stands for the run
  const double score = std::isfinite(metrics.at(metric.name).get<double>()) ? metrics.at(metric.name).get<double>()
                       : metric.higher_is_better                            ? std::numeric_limits<double>::lowest()
                                                                            : std::numeric_limits<double>::max();
  const bool is_better = position_.best_step < 0 || metric.beats(score, position_.best_score);
  if (is_better || (score == position_.best_score && loss_in(metrics) < position_.best_loss)) {
    position_.best_step = position_.step;
    position_.best_score = score;
    position_.best_loss = loss_in(metrics);
    position_.epochs_since_best = 0;
  } else if (is_whole) {
    ++position_.epochs_since_best;
  }
}

// A run that --max-steps ends inside an epoch is scored too, but its schedule is left as it was, to be resumed.
void Trainer::close_epoch(bool is_whole) {
  const int64_t epoch = position_.epoch + 1;
  Json metrics = training_metrics(epoch);
  std::string line = job_.regimen ? fmt::format("step {}/{}", position_.step, schedule_.steps())
                                  : fmt::format("epoch {}/{}", epoch, schedule_.epochs());
  line += "  training: " + metrics_text(metrics);
  if (job_.validation) {
    metrics = validate(epoch);
    note_score(metrics, is_whole);
    const std::string name = recipe_.metric().name;
    if (metrics.contains(name))
      line += "  validation: " + metrics_text({{name, metrics.at(name)}, {"loss", metrics.at("loss")}});
  }
  say(line + (position_.best_step == position_.step ? "  (best)" : ""));
  position_.evaluated_step = position_.step;
  if (is_whole) {
    if (metrics.contains("loss")) position_.plateau.observe(loss_in(metrics), config_.integer("plateau-patience"));
    position_.epoch = epoch;
    position_.samples = 0;
  }
  // These come before the last checkpoint: if the process dies between them, a resume writes them again.
  if (position_.best_step == position_.step) save(folder_.paths().best(), false);
  if (is_whole && config_.has("export-every") && epoch % config_.integer("export-every") == 0) {
    export_weights(recipe_, {job_.start.spec, learner_.model().parameters.values(), epoch},
                   folder_.paths().snapshot(epoch));
  }
  save_last();
  publish("running");
}

void Trainer::train() {
  const Activity activity("training");
  publish("running");
  if (job_.journal) job_.journal->begin(folder_.paths().folder, position_.step, resumes_);
  if (job_.regimen && job_.regimen->validates_first && job_.validation && folder_.records().empty())
    validate(position_.epoch);
  ProgressBar bar("step", schedule_.steps(), position_.step);
  // A run that was stopped between its last step and that step's validation still owes the validation.
  while (!is_over() || (position_.samples > 0 && position_.evaluated_step != position_.step))
    close_epoch(train_epoch(bar));
  if (!schedule_.is_over(position_.step, position_.epoch)) {
    say(fmt::format("stopping early: no better {} for {}", recipe_.metric().name,
                    counted(position_.epochs_since_best, job_.regimen ? "test" : "epoch")));
  }
  if (job_.journal) job_.journal->end(position_.step, learner_.model(), learner_.optimizer(), true);
}

void Trainer::finish() {
  const Activity activity("scoring the best checkpoint");
  ops::release_tensor_heap();  // makes room for the file
  if (position_.best_step >= 0) load_weights(learner_.model(), view_checkpoint(folder_.paths().best()).weights);
  for (const auto& samples : {job_.final_validation, job_.inference}) {
    if (!samples) continue;
    const Evaluation evaluation = evaluate(learner_.model(), *samples, request_.machine, checked_.kernels->context());
    for (const auto& [name, text] : evaluation.files) write_file(folder_.paths().folder / name, text);
    for (const Finding& finding : evaluation.findings) request_.findings.add(finding);
    if (samples != job_.final_validation) continue;
    add_further_metrics(request_.result["metrics"] = evaluation.metrics);
    request_.result["by_class"] = evaluation.by_class;
    compare_with_baseline(recipe_.metric(), evaluation.metrics, job_.baseline, "validation", request_.findings);
  }
  if (!job_.final_validation) {
    compare_with_baseline(recipe_.metric(), training_metrics(position_.epoch), job_.baseline, "training",
                          request_.findings);
  }
}

void Trainer::save(const Path& path, bool with_optimizer) {
  folder_.sync_records();
  position_.records = std::ssize(folder_.records());
  write_checkpoint(path, {.header = {recipe_.name(), job_.start.spec, position_, settings_of(config_, job_),
                                     environment_of(request_.machine), job_.data_digest},
                          .weights = learner_.model().parameters.values(),
                          .optimizer_state = with_optimizer ? learner_.optimizer().state() : nn::NamedTensors()});
}

void Trainer::save_last() {
  save(folder_.paths().last(), true);
  since_save_ = {};
}

void Trainer::publish(const char* state) {
  // A dead layer may yet come back to life, so it joins the command's findings only at the end.
  Findings so_far;
  Findings& findings = std::string_view(state) == "running" ? (so_far = request_.findings) : request_.findings;
  if (const auto death = death_watch_.finding(position_.step); death && !findings.has(Code::LayerDead))
    findings.add(*death);
  Json& result = request_.result;
  result["steps"] = position_.step;
  if (position_.best_step >= 0) result["best_step"] = position_.best_step;
  Json summary = {{"recipe", recipe_.name()},
                  {"state", state},
                  {"metric", recipe_.metric().name},
                  {"findings", findings_json(findings)},
                  {"settings", settings_of(config_, job_)}};
  summary.update(result);
  for (const auto& [name, text] : recipe_.logs(config_, folder_.records()))
    write_file(folder_.paths().folder / name, text);
  folder_.write_summary(summary);
}

void Trainer::stop(Finding finding, bool weights_are_current) {
  if (finding.code == Code::Interrupted) finding.fix = "run the same command with --resume";
  // After a fault of our own the state is in doubt, and after a failed write another would fail too.
  if (finding.code != Code::InternalError && finding.code != Code::WriteFailed) {
    try {
      if (weights_are_current) save_last();
      if (weights_are_current && job_.journal && finding.code == Code::Interrupted)
        job_.journal->end(position_.step, learner_.model(), learner_.optimizer(), false);
      finding.related.push_back(
          {{.file = folder_.paths().last().string()}, fmt::format("holds step {}", position_.step)});
    } catch (const Fault& fault) {
      request_.findings.add(fault.finding());
    }
  }
  request_.findings.add(std::move(finding));
  if (!request_.findings.has(Code::WriteFailed)) publish(request_.findings.has_errors() ? "failed" : "interrupted");
}

void Trainer::run() {
  bool weights_are_current = true;
  try {
    train();
    weights_are_current = false;
    finish();
    publish("finished");
  } catch (const std::exception& error) {
    stop(finding_for(error), weights_are_current);
  }
}

}  // namespace candor
