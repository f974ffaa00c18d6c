#include "data/classes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diag/phrases.h"
#include "formats/unicode.h"

namespace candor {
namespace {

Finding empty_name(std::span<const ClassUse> classes, size_t position) {
  return {
      .code = Code::ClassNameEmpty,
      .where = classes[position].name.origin,
      .message = fmt::format("the name of label {} is empty", position),
      .cause = position + 1 < classes.size() ? "it takes a label of its own, and shifts every later class by one" : "",
      .fix = "remove the empty name from the list of classes"};
}

Finding repeated_name(const ClassUse& second, const ClassUse& first) {
  const bool is_exact = second.name.value == first.name.value;
  return {.code = Code::ClassDuplicate,
          .where = second.name.origin,
          .message = is_exact
                         ? fmt::format("the class '{}' is listed twice", second.name.value)
                         : fmt::format("the classes '{}' and '{}' differ only in case, spaces or the form of an accent",
                                       first.name.value, second.name.value),
          .fix = is_exact ? "remove one of the two" : "if they are one class, spell them the same",
          .related = {{first.name.origin, "has the first"}},
          .severity = is_exact ? Severity::Error : Severity::Warning};
}

// Finds the empty and duplicate names, each of which takes up a label.
std::vector<Finding> surplus_names(std::span<const ClassUse> classes, std::vector<bool>& is_surplus) {
  std::vector<Finding> found;
  std::map<std::string, size_t> seen;
  for (size_t i = 0; i < classes.size(); ++i) {
    const auto [earlier, is_new] = seen.try_emplace(folded(classes[i].name.value), i);
    if (earlier->first.empty()) {
      found.push_back(empty_name(classes, i));
    } else if (!is_new) {
      found.push_back(repeated_name(classes[i], classes[earlier->second]));
      is_surplus[earlier->second] = is_surplus[earlier->second] || classes[earlier->second].listed == 0;
    } else {
      continue;
    }
    is_surplus[i] = true;
  }
  return found;
}

Finding too_few_outputs(std::span<const ClassUse> classes, const Sourced<int64_t>& outputs) {
  const auto beyond = classes.subspan(outputs.value);
  const auto used = std::ranges::find_if(beyond, [](const ClassUse& use) { return use.listed > 0; });
  const ClassUse& first = used == beyond.end() ? beyond.front() : *used;
  Finding finding{
      .code = Code::LabelOutOfRange,
      .where = first.name.origin.with_sample(first.a_sample),
      .message = fmt::format("label {} ('{}') does not fit a model with {}", &first - classes.data(), first.name.value,
                             counted(outputs.value, "output")),
      .cause = fmt::format("the data has {}, and labels count from 0", counted(std::ssize(classes), "class")),
      .fix = fmt::format("leave out {}, or make it {}", outputs.origin.flag, classes.size()),
      .related = {{outputs.origin, "sets the number of outputs"}},
      .count = 0};
  for (const ClassUse& use : beyond) finding.count += use.listed;
  finding.count = std::max<int64_t>(finding.count, 1);
  return finding;
}

void check_unused(std::span<const ClassUse> classes, const std::vector<bool>& is_surplus, Findings& findings) {
  std::vector<std::string> names;
  const ClassUse* first = nullptr;
  for (size_t i = 0; i < classes.size(); ++i) {
    if (is_surplus[i] || classes[i].training > 0) continue;
    names.push_back(classes[i].name.value);
    if (first == nullptr) first = &classes[i];
  }
  if (first == nullptr) return;
  const bool is_alone = names.size() == 1;
  findings.add(
      {.code = Code::ClassEmpty,
       .where = first->name.origin,
       .message = is_alone
                      ? fmt::format("the class '{}' has no {}samples", names[0], first->listed > 0 ? "training " : "")
                      : fmt::format("{} classes have no training samples: {}", names.size(), quoted_list(names, 20)),
       .fix = is_alone ? "add some, or remove the class" : "add some, or remove the classes"});
}

}  // namespace

void check_classes(std::span<const ClassUse> classes, const std::optional<Sourced<int64_t>>& outputs,
                   Findings& findings) {
  std::vector<bool> is_surplus(classes.size());
  std::vector<Finding> surplus = surplus_names(classes, is_surplus);
  const int64_t count = std::ssize(classes);
  if (outputs && outputs->value < count) {
    Finding finding = too_few_outputs(classes, *outputs);
    if (count - std::ssize(surplus) == outputs->value) {  // the surplus name causes both findings
      const Finding& root = surplus.front();
      finding.where = root.where.with_sample(finding.where.sample);
      finding.cause = fmt::format("{}, so the list has {} names", root.message, count);
      finding.fix = root.fix;
      surplus.erase(surplus.begin());
    }
    findings.add(finding);
  } else if (outputs && outputs->value > count) {
    findings.add({.code = Code::ClassCountMismatch,
                  .where = outputs->origin,
                  .message = fmt::format("the model gets {} outputs, and the data has {}", outputs->value,
                                         counted(count, "class")),
                  .fix = fmt::format("leave out {}, or make it {}", outputs->origin.flag, count)});
  }
  for (Finding& finding : surplus) findings.add(std::move(finding));

  const auto is_trained = [](const ClassUse& use) { return use.training > 0; };
  if (std::ranges::count_if(classes, is_trained) == 1) {
    const ClassUse& only = *std::ranges::find_if(classes, is_trained);
    findings.add({.code = Code::SingleClass,
                  .where = only.name.origin,
                  .message = fmt::format("every training sample is of the class '{}'", only.name.value),
                  .cause = "with nothing to tell it from, the loss goes to 0 and nothing is learnt",
                  .fix = "add samples of another class; if each class has a folder, name the folder that holds those"});
    return;
  }
  check_unused(classes, is_surplus, findings);
}

}  // namespace candor
