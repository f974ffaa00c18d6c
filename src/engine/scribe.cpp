#include "engine/scribe.h"

#include <set>

#include "config/config_file.h"
#include "engine/export.h"
#include "engine/resume.h"
#include "engine/trained_samples.h"
#include "formats/finding_json.h"

namespace candor {
namespace {

constexpr double kSecondsBetweenSaves = 300;
constexpr double kSecondsBetweenReports = 5;
constexpr double kWorkPerReport = 100;

}  // namespace

Scribe::Scribe(const Recipe& recipe, const Job& job, const Request& request, RunFolder& folder, Learner& learner)
    : recipe_(recipe),
      job_(job),
      request_(request),
      config_(request.config),
      folder_(folder),
      learner_(learner),
      exhibition_(recipe, request.config) {}

void Scribe::begin(const Position& position, bool resumes) {
  const RunPaths& paths = folder_.paths();
  if (resumes) {
    exhibition_.resume(paths.exhibits());
    keep_records(position.records);
    publish("running", position, request_.findings);  // or a death could leave it finished, with the new flags
  }
  write_file(paths.config(), config_file_text(config_, recipe_.name()));
  write_trained_samples(paths, job_.training_contents);
  if (!resumes) {
    write_file(paths.unsaved(), "");
    keep_records(0);
  }
  exhibition_.show_job(job_);
  if (job_.journal) job_.journal->begin(paths.folder, position.step, resumes);
}

void Scribe::keep_records(int64_t count) {
  summed_epoch_ = 0;
  folder_.keep_records(count, std::bind_front(&Scribe::count, this));
}

void Scribe::count(const Json& record) {
  if (!record.contains("samples")) return;
  if (std::exchange(summed_epoch_, record.at("epoch").get<int64_t>()) != record.at("epoch")) {
    summed_samples_ = 0;
    sums_.clear();
  }
  const double weight = record.at("samples");
  summed_samples_ += weight;
  for (const std::string& name : std::set<std::string>{"loss", recipe_.metric().name}) {
    if (record.contains(name)) sums_[name] += weight * record.at(name).get<double>();
  }
}

void Scribe::note_step(const Json& record) {
  folder_.append(record);
  count(record);
  if (job_.journal) job_.journal->note_step(record, learner_.model(), learner_.optimizer());
}

void Scribe::note_validation(int64_t step, int64_t epoch, const Json& metrics) {
  folder_.append({{"step", step}, {"epoch", epoch}, {"metrics", metrics}});
  if (job_.journal) job_.journal->note_validation(step, metrics);
}

Json Scribe::training_metrics(int64_t epoch) const {
  Json means = Json::object();
  if (epoch != summed_epoch_) return means;
  for (const auto& [name, sum] : sums_) means[name] = sum / summed_samples_;
  return means;
}

void Scribe::end_journal(int64_t step, bool is_finished) {
  if (job_.journal) job_.journal->end(step, learner_.model(), learner_.optimizer(), is_finished);
}

bool Scribe::is_save_due(int64_t step) const {
  return (config_.has("save-every") && step % config_.integer("save-every") == 0) ||
         since_save_.seconds() > kSecondsBetweenSaves;
}

Checkpoint Scribe::checkpoint_at(Position position, bool with_optimizer) {
  folder_.sync_records();
  position.records = folder_.record_count();
  return {.header = {recipe_.name(), job_.start.spec, std::move(position), settings_of(config_, job_),
                     environment_of(request_.machine), job_.data_digest},
          .weights = learner_.model().parameters.values(),
          .optimizer_state = with_optimizer ? learner_.optimizer().state() : nn::NamedTensors()};
}

void Scribe::save_best(Position position) {
  const Stopwatch watch;
  write_checkpoint(folder_.paths().best(), checkpoint_at(std::move(position), false));
  exhibition_.spend("checkpoints", watch.seconds());
}

void Scribe::save_last(Position position) {
  const Stopwatch watch;
  folder_.keep_last_as(folder_.paths().previous());
  write_checkpoint(folder_.paths().last(), checkpoint_at(std::move(position), true));
  std::error_code ignored;
  std::filesystem::remove(folder_.paths().unsaved(), ignored);
  exhibition_.spend("checkpoints", watch.seconds());
  since_save_ = {};
}

void Scribe::export_snapshot(int64_t epoch) const {
  export_weights(recipe_, {job_.start.spec, learner_.model().parameters.values(), epoch},
                 folder_.paths().snapshot(epoch));
}

// The checkpoint comes first: a death between the two leaves records that the resume takes back.
void Scribe::go_back_to_good(const std::function<void(Position&)>& amend) {
  const RunPaths& paths = folder_.paths();
  Checkpoint good = view_checkpoint(paths.good());
  amend(good.header.position);
  write_checkpoint(paths.last(), good);
  folder_.keep_last_as(paths.previous());
  keep_records(good.header.position.records);
  if (job_.journal) job_.journal->begin(paths.folder, good.header.position.step, true);
}

bool Scribe::is_publishing_cheap() const { return since_publishing_.seconds() > kWorkPerReport * publishing_seconds_; }

bool Scribe::is_publishing_due() const {
  return since_publishing_.seconds() > kSecondsBetweenReports && is_publishing_cheap();
}

void Scribe::publish(const char* state, const Position& position, const Findings& findings) {
  const Stopwatch watch;
  // A finding is drawn only once, so that says nothing of how long the next page will take.
  const exhibit::Exhibits& exhibits = exhibition_.with(findings);
  const double drawing_seconds = watch.seconds();
  Json& result = request_.result;
  result["steps"] = position.step;
  if (position.best_step >= 0) result["best_step"] = position.best_step;
  Json summary = {{"recipe", recipe_.name()},
                  {"state", state},
                  {"metric", recipe_.metric().name},
                  {"findings", findings_json(findings)},
                  {"settings", settings_of(config_, job_)}};
  summary.update(result);
  if (!summary.contains("by_class") && !exhibition_.by_class().empty()) summary["by_class"] = exhibition_.by_class();
  for (const auto& [name, text] : recipe_.logs(config_)) write_file(folder_.paths().folder / name, text);
  folder_.write_summary(summary, exhibits);
  publishing_seconds_ = watch.seconds() - drawing_seconds;
  exhibition_.spend("report", watch.seconds());
  since_publishing_ = {};
}

}  // namespace candor
