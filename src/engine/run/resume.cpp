#include "engine/run/resume.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/options.h"
#include "engine/run/run_folder.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

constexpr const char* kRankCount = "number of ranks";

std::string plain_text(const Json& value) {
  if (value.is_null()) return "not set";
  return value.is_string() ? value.get<std::string>() : json_text(value);
}

// Returns text such as "--lr was 0.1 and is 0.01" for each key that differs.
std::vector<std::string> changes(const Json& before, const Json& after, std::string_view prefix) {
  std::vector<std::string> found;
  for (const auto& [key, was, is] : differences(before, after))
    found.push_back(fmt::format("{}{} was {} and is {}", prefix, key, was, is));
  return found;
}

// Lists the changes to the model's spec. It allows for a per-rank batch size that changed with the number of ranks, and
// for values that were measured on misread samples.
std::vector<std::string> model_changes(const CheckpointHeader& saved, const Job& job, bool was_misread) {
  const Json before = saved.spec.flatten();
  Json spec = Json::parse(json_text(job.start.spec));
  for (const std::string& key : job.measured_in_spec) {
    if (was_misread && saved.spec.contains(key)) spec[key] = saved.spec[key];
  }
  Json after = spec.flatten();
  const int64_t ranks_before = saved.environment.value(kRankCount, 1);
  for (const auto& [key, was] : before.items()) {
    const bool is_batch =
        key.ends_with("/0") && was.is_number_integer() && after.value(key, Json()).is_number_integer();
    if (is_batch && was.get<int64_t>() * ranks_before == after[key].get<int64_t>() * ranks::count()) after[key] = was;
    // An older release stored this name with its invalid UTF-8 replaced, so it can't be compared.
    if (saved.readers < kReadersVersion && was.is_string() &&
        was.get<std::string>().find("\ufffd") != std::string::npos && after.contains(key))
      after[key] = was;
  }
  std::vector<std::string> found = changes(before, after, "the model's ");
  found.resize(std::min(found.size(), kMostChangesShown));
  return found;
}

std::string data_change(const Job& job, const RunPaths& run) {
  const std::set<std::string> before = run.read_trained_samples();
  const std::set<std::string> after(job.training_contents.begin(), job.training_contents.end());
  const auto lacking = [](const auto& from, const auto& in) {
    return std::ranges::count_if(from, [&](const std::string& content) { return !in.contains(content); });
  };
  std::string text = "the samples, their labels or their split have changed";
  if (before.empty()) return text;
  const int64_t fresh = lacking(after, before);
  const int64_t gone = lacking(before, after);
  if (fresh + gone == 0) return text + ", though the training samples have the same contents";
  text += fmt::format(": of the training samples' contents, {} new and {} gone", fresh, gone);
  if (const auto origin = first_sample_not_in(before, job))
    text += fmt::format(", and '{}' is new or altered", origin->sample);
  return text;
}

}  // namespace

std::vector<Difference> differences(const Json& first, const Json& second) {
  std::set<std::string> keys;
  for (const Json* side : {&first, &second}) {
    for (const auto& [key, value] : side->items()) keys.insert(key);
  }
  std::vector<Difference> found;
  for (const std::string& key : keys) {
    const Json one = first.value(key, Json());
    const Json other = second.value(key, Json());
    if (one != other) found.push_back({key.substr(key.starts_with('/') ? 1 : 0), plain_text(one), plain_text(other)});
  }
  return found;
}

std::optional<Origin> first_sample_not_in(const std::set<std::string>& contents, const Job& job) {
  if (job.stream || std::ssize(job.training_contents) != job.training->size()) return std::nullopt;
  for (SampleId id = 0; id < job.training->size(); ++id) {
    if (!contents.contains(job.training_contents[id])) return job.training->origin(id);
  }
  return std::nullopt;
}

Json settings_of(const Config& config, const Job& job) {
  Json settings = job.settings;
  for (const OptionInfo& option : config.table().options) {
    if (option.role != OptionRole::Setting || option.type == OptionType::File || !config.has(option)) continue;
    std::visit([&](const auto& value) { settings[std::string(option.name)] = value; }, config.any_value(option));
  }
  // Without --epochs, --max-steps sets the length of the schedule. With it, --max-steps only stops the run early.
  if (config.has(opt::kMaxSteps) && !config.is_explicit(opt::kEpochs)) {
    settings.erase("epochs");
    settings["max-steps"] = config.value(opt::kMaxSteps);
  }
  if (ranks::count() > 1 && config.value(opt::kBatchNorm) == "local") settings["batch-norm"] = "local";
  return settings;
}

Json environment_of(const Job& job, const Machine& machine) {
  Json environment = {{"build", build_name()},
                      {"device", machine.hardware},
                      {"precision", job.precision_name(machine)},
                      {"threads", machine.threads},
                      {kRankCount, ranks::count()}};
  if (job.convolves_in_int16) environment["convolutions"] = "int16";
  return environment;
}

void compare_with_checkpoint(const CheckpointHeader& saved, const Job& job, const Request& request) {
  Json before = saved.settings;
  Json after = settings_of(request.config, job);
  const bool has_other_data = saved.data_digest != job.data_digest;
  const bool was_misread = has_other_data && saved.readers < kReadersVersion && job.has_corrected_samples;
  std::vector<std::string> fatal = model_changes(saved, job, was_misread);
  if (has_other_data && !was_misread) fatal.push_back(data_change(job, {request.config.value(opt::kOut)}));
  if (before.at("optimizer") != after.at("optimizer")) {
    fatal.push_back(
        changes({{"optimizer", before.at("optimizer")}}, {{"optimizer", after.at("optimizer")}}, "--").front());
  }
  if (!fatal.empty()) {
    request.findings.add({.code = Code::ResumeMismatch,
                          .where = request.config.origin(opt::kResume),
                          .message = "the run in --out cannot go on with these flags and this data",
                          .cause = fmt::format("{}", fmt::join(fatal, "; ")),
                          .fix = "undo the change, or start a new run with this one as --pretrain-path"});
    return;
  }

  const std::string schedule = request.config.value(opt::kSchedule);
  if ((job.stream && job.stream->rate) || schedule == "constant" || schedule == "plateau" ||
      (schedule.ends_with("step") && request.config.has(opt::kMilestones)) ||
      (schedule == "linear" && request.config.has(opt::kDecayEpochs))) {
    for (Json* settings : {&before, &after}) {  // the learning rate does not depend on the run's length
      settings->erase("epochs");
      settings->erase("max-steps");
    }
  }
  before.erase("encoding");  // chat's checkpoints may have it, but the digest of the data covers it
  // An option that was added after the run began counts as having had its default.
  for (const OptionInfo& option : request.config.table().options) {
    const bool is_added =
        !before.contains(option.name) && !option.fallback.empty() && option.role == OptionRole::Setting;
    if (is_added && request.config.any_value(option) == parse_value(option, option.fallback, {}))
      after.erase(option.name);
  }
  std::vector<std::string> changed = changes(before, after, "--");
  if (was_misread)
    changed.emplace_back(
        "the candor that began the run misread some of its samples, which are now read as they were meant");
  Json environment = {{kRankCount, 1}};
  environment.update(saved.environment);
  std::ranges::copy(changes(environment, environment_of(job, request.machine), "the "), std::back_inserter(changed));
  if (changed.empty()) return;
  request.findings.add(
      {.code = Code::ResumeInexact,
       .where = request.config.origin(opt::kResume),
       .message = fmt::format("the run goes on from step {}, but not as an unbroken one would", saved.state.step),
       .cause = fmt::format("{}", fmt::join(changed, "; ")),
       .fix = "none needed, if the change is meant"});
}

}  // namespace candor
