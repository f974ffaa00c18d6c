#include "recipes/segment/samples/split.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/holdout.h"
#include "formats/numbers.h"
#include "recipes/segment/samples/names.h"

namespace candor::segment {
namespace {

void keep_named_sides(Samples& samples, const Config& config, Findings& findings) {
  note_no_effect(config, {"fold", "val-fraction"}, "the data names its own split", findings);
  std::map<std::string, const Sample*> trained;
  for (Sample& sample : samples) {
    if (sample.side == Side::Validation) continue;
    sample.side = Side::Training;
    trained.try_emplace(sample.patient, &sample);
  }
  for (const Sample& sample : samples) {
    if (sample.side == Side::Training || sample.patient.empty() || !trained.contains(sample.patient)) continue;
    findings.add_grouped(
        "patient", {.code = Code::SplitLeak,
                    .where = sample.image_origin(),
                    .message = fmt::format("patient '{}' has images for validation and for training", sample.patient),
                    .fix = "keep each patient on one side; if the names are not of patients, pass --no-patients",
                    .related = {{trained.at(sample.patient)->image_origin(), "is in training"}}});
  }
}

// Patients that are all numbers go by their number, and other groups by their place in the order of names.
void take_fold(Samples& samples, const Config& config, Findings& findings) {
  if (config.typed("val-fraction")) findings.add(no_effect(config, "val-fraction", "--fold chooses the validation"));
  const bool are_numbered =
      std::ranges::all_of(samples, [&](const Sample& sample) { return whole_number(group_of(sample)).has_value(); });
  std::map<std::string, int64_t> numbers;
  for (Sample& sample : samples) {
    const std::string group = group_of(sample);
    const int64_t number =
        numbers.try_emplace(group, are_numbered ? *whole_number(group) : std::ssize(numbers)).first->second;
    sample.side = number % config.integer("folds") == config.integer("fold") ? Side::Validation : Side::Training;
  }
}

void take_fraction(Samples& samples, const Config& config, Findings& findings) {
  std::vector<HoldoutSample> drawn;
  for (const Sample& sample : samples) drawn.push_back({sample.name, group_of(sample)});
  const std::vector<bool> held =
      hold_out(drawn, config.number("val-fraction"), Rng(config.integer("seed")).fork("holdout"), findings);
  for (size_t i = 0; i < samples.size(); ++i) samples[i].side = held[i] ? Side::Validation : Side::Training;
}

// A draw from all the patients, and not the first few images.
void limit_side(Samples& samples, Side side, const char* option, const Config& config, Findings& findings) {
  if (!config.has(option) || config.integer(option) < 0) return;
  std::vector<std::string> names;
  for (const Sample& sample : on_side(samples, side)) names.push_back(sample.name);
  const int64_t wanted = config.integer(option);
  if (wanted >= std::ssize(names)) return;
  Rng(config.integer("seed")).fork(option).shuffle(names);
  const std::set<std::string> dropped(names.begin() + wanted, names.end());
  std::erase_if(samples, [&](const Sample& sample) { return sample.side == side && dropped.contains(sample.name); });
  findings.add(
      {.code = Code::SamplesLeftOut,
       .where = config.origin(option),
       .message = fmt::format("{} leaves out {} of the {} for {}", config.as_typed(option), dropped.size(),
                              counted(std::ssize(names), "image"), side == Side::Training ? "training" : "validation"),
       .fix = "leave the flag out to use them all"});
}

}  // namespace

std::string group_of(const Sample& sample) {
  return sample.patient.empty() ? "image " + sample.image.digest : sample.patient;
}

bool names_a_split(const Samples& samples) {
  return std::ranges::find(samples, Side::Validation, &Sample::side) != samples.end();
}

void split(Samples& samples, const Config& config, Findings& findings) {
  for (Sample& sample : samples) {
    if (config.is_on("no-patients")) sample.patient.clear();
  }
  if (names_a_split(samples)) {
    keep_named_sides(samples, config, findings);
    if (config.is_on("no-val")) samples = on_side(samples, Side::Training);
  } else if (config.is_on("no-val")) {
    for (Sample& sample : samples) sample.side = Side::Training;
  } else if (config.has("fold")) {
    take_fold(samples, config, findings);
  } else {
    take_fraction(samples, config, findings);
  }
  limit_side(samples, Side::Training, "train-size", config, findings);
  limit_side(samples, Side::Validation, "val-size", config, findings);
}

Samples on_side(const Samples& samples, Side side) {
  Samples part;
  std::ranges::copy_if(samples, std::back_inserter(part), [&](const Sample& sample) { return sample.side == side; });
  return part;
}

}  // namespace candor::segment
