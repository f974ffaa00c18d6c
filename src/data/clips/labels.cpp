#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "data/classes.h"
#include "data/clips/gather.h"
#include "data/options.h"
#include "diag/phrases.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

Finding unknown_class(const Sourced<std::string>& name, const Clip& clip, const std::vector<std::string>& classes) {
  const auto similar = closest(name.value, classes);
  return {.code = Code::LabelUnknown,
          .where = name.origin.with_sample(clip.name),
          .message = fmt::format("the model has no class '{}'", name.value),
          .cause = fmt::format("it was trained on {}", quoted_list(classes)),
          .fix = similar ? fmt::format("did you mean '{}'?", *similar) : "remove that class from the data"};
}

}  // namespace

void check_labels(const ClipSet& data, const std::optional<Sourced<int64_t>>& outputs, Findings& findings) {
  std::vector<ClassUse> uses;
  uses.reserve(data.classes.size());
  for (size_t i = 0; i < data.classes.size(); ++i)
    uses.push_back({.name = data.classes[i], .listed = data.listed_per_class[i]});
  std::vector<int64_t> usable(uses.size());
  for (const Clip& clip : data.clips) {
    if (clip.label == kNoLabel) continue;
    ClassUse& use = uses[clip.label];
    ++usable[clip.label];
    use.training += clip.split == Split::Train ? 1 : 0;
    if (use.a_sample.empty()) use.a_sample = clip.name;
  }
  // A class that is empty only because its clips are bad should not get a second finding.
  for (size_t i = 0; i < uses.size() && findings.has_errors(); ++i) uses[i].training += uses[i].listed - usable[i];
  check_classes(uses, outputs, findings);
}

void relabel_by_name(ClipSet& data, const std::vector<std::string>& classes, const DataRequest& request) {
  std::vector<int64_t> labels;
  for (const Sourced<std::string>& name : data.classes) {
    auto found = std::ranges::find(classes, name.value);
    if (found == classes.end()) found = std::ranges::find(classes, folded(name.value), folded);
    labels.push_back(found - classes.begin());
  }
  Clips known;
  for (Clip& clip : data.clips) {
    if (clip.label != kNoLabel && labels[clip.label] == std::ssize(classes)) {
      const Sourced<std::string>& name = data.classes[clip.label];
      request.findings.add_grouped(name.value,
                                   skippable(unknown_class(name, clip, classes), request.config.is_on(opt::kSkipBad)));
      continue;
    }
    if (clip.label != kNoLabel) clip.label = labels[clip.label];
    known.push_back(std::move(clip));
  }
  data.clips = std::move(known);
}

Json baseline_of(const Clips& clips) {
  std::map<int64_t, double> counts;
  double labelled = 0;
  double most = 0;
  for (const Clip& clip : clips) {
    if (clip.label == kNoLabel) continue;
    most = std::max(most, ++counts[clip.label]);
    ++labelled;
  }
  return labelled > 0 ? Json{{"accuracy", most / labelled}} : Json::object();
}

exhibit::Balance balance_of(const ClipSet& data, std::string_view noun) {
  exhibit::Balance balance{fmt::format("{}s of each class", noun)};
  for (const Sourced<std::string>& name : data.classes) balance.classes.push_back({name.value});
  for (const Clip& clip : data.clips) {
    if (clip.split == Split::Train) ++balance.classes.at(clip.label).training;
    if (clip.split == Split::Validation) ++balance.classes.at(clip.label).validation;
  }
  return balance;
}

}  // namespace candor::classify
