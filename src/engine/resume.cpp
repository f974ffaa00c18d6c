#include "engine/resume.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace candor {
namespace {

constexpr size_t kMostChangesShown = 5;

std::string plain_text(const Json& value) {
  if (value.is_null()) return "not set";
  return value.is_string() ? value.get<std::string>() : json_text(value);
}

// "--lr was 0.1 and is 0.01", for each key that differs.
std::vector<std::string> changes(const Json& before, const Json& after, std::string_view prefix) {
  std::set<std::string> keys;
  for (const Json* side : {&before, &after}) {
    for (const auto& [key, value] : side->items()) keys.insert(key);
  }
  std::vector<std::string> found;
  for (const std::string& key : keys) {
    const Json was = before.value(key, Json());
    const Json is = after.value(key, Json());
    if (was != is)
      found.push_back(fmt::format("{}{} was {} and is {}", prefix, key.substr(key.starts_with('/') ? 1 : 0),
                                  plain_text(was), plain_text(is)));
  }
  return found;
}

}  // namespace

Json settings_of(const Config& config, const Job& job) {
  Json settings = job.settings;
  for (const Option& option : config.table().options) {
    if (option.role != Option::Role::Setting || option.type == Option::Type::File || !config.has(option.name)) continue;
    std::visit([&](const auto& value) { settings[std::string(option.name)] = value; }, config.value(option.name));
  }
  // Alone, --max-steps sets the span of the schedule; beside --epochs it only stops the run.
  if (config.has("max-steps") && !config.typed("epochs")) {
    settings.erase("epochs");
    settings["max-steps"] = config.integer("max-steps");
  }
  return settings;
}

Json environment_of(const Machine& machine) {
  return {{"build", build_name()},
          {"device", machine.hardware},
          {"precision", machine.precision_name()},
          {"threads", machine.threads}};
}

void compare_with_checkpoint(const CheckpointHeader& saved, const Job& job, const Request& request) {
  Json before = saved.settings;
  Json after = settings_of(request.config, job);
  std::vector<std::string> fatal =
      changes(saved.spec.flatten(), Json::parse(json_text(job.start.spec)).flatten(), "the model's ");
  fatal.resize(std::min(fatal.size(), kMostChangesShown));
  if (saved.data_digest != job.data_digest) fatal.emplace_back("the samples, their labels or their split have changed");
  if (before.at("optimizer") != after.at("optimizer")) {
    fatal.push_back(
        changes({{"optimizer", before.at("optimizer")}}, {{"optimizer", after.at("optimizer")}}, "--").front());
  }
  if (!fatal.empty()) {
    request.findings.add({.code = Code::ResumeMismatch,
                          .where = request.config.origin("resume"),
                          .message = "the run in --out cannot go on with these flags and this data",
                          .cause = fmt::format("{}", fmt::join(fatal, "; ")),
                          .fix = "undo the change, or start a new run with this one as --pretrain-path"});
    return;
  }

  const std::string schedule = request.config.text("schedule");
  if ((job.regimen && job.regimen->rate) || schedule == "constant" || schedule == "plateau" ||
      (schedule.ends_with("step") && request.config.has("milestones")) ||
      (schedule == "linear" && request.config.has("decay-epochs"))) {
    for (Json* settings : {&before, &after}) {  // the rates do not depend on the run's length
      settings->erase("epochs");
      settings->erase("max-steps");
    }
  }
  std::vector<std::string> changed = changes(before, after, "--");
  std::ranges::copy(changes(saved.environment, environment_of(request.machine), "the "), std::back_inserter(changed));
  if (changed.empty()) return;
  request.findings.add(
      {.code = Code::ResumeInexact,
       .where = request.config.origin("resume"),
       .message = fmt::format("the run goes on from step {}, but not as an unbroken one would", saved.position.step),
       .cause = fmt::format("{}", fmt::join(changed, "; ")),
       .fix = "none needed, if the change is meant"});
}

}  // namespace candor
