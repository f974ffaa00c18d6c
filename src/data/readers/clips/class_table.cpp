#include "data/readers/clips/class_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/readers/clips/names.h"
#include "diag/phrases.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

// More unknown labels than this have one cause: the wrong list of classes, or the wrong column.
constexpr size_t kMostLabelsReported = 20;

}  // namespace

std::vector<std::string> names_of(std::span<const Sourced<std::string>> classes) {
  std::vector<std::string> names(classes.size());
  std::ranges::transform(classes, names.begin(), &Sourced<std::string>::value);
  return names;
}

ClassTable::ClassTable(std::vector<Sourced<std::string>> classes, Related list, Spelling spelling)
    : classes_(std::move(classes)), list_(std::move(list)) {
  for (int64_t position = 0; position < std::ssize(classes_); ++position) {
    exact_.try_emplace(normalized(classes_[position].value), position);
    if (spelling == Spelling::Loose) loose_.try_emplace(loose(classes_[position].value), position);
  }
}

int64_t ClassTable::position_of(const std::string& label) const {
  if (const auto found = exact_.find(normalized(label)); found != exact_.end()) return found->second;
  const auto found = loose_.find(loose(label));
  return found == loose_.end() ? kNoLabel : found->second;
}

int64_t ClassTable::resolve(const Sourced<std::string>& label, const std::string& sample, bool skip_bad,
                            Findings& findings) {
  const int64_t position = position_of(label.value);
  if (position != kNoLabel) return position;

  if (!fixes_.contains(label.value) && fixes_.size() < kMostLabelsReported) {
    const auto similar = closest(label.value, names_of(classes_));
    fixes_[label.value] = similar ? fmt::format("did you mean '{}'? correct the label", *similar)
                                  : fmt::format("add '{}' to {}, or correct the label", label.value, list_.note);
  }
  const auto fix = fixes_.find(label.value);
  const bool is_own_cause = fix != fixes_.end();
  Finding finding{
      .code = Code::LabelUnknown,
      .where = label.origin.with_sample(sample),
      .message = fmt::format("{} '{}' {} not among the {}", is_own_cause ? "label" : "yet more labels, such as",
                             label.value, is_own_cause ? "is" : "are", counted(std::ssize(classes_), "class")),
      .fix = is_own_cause ? fix->second : fmt::format("add them to {}", list_.note),
      .related = {list_}};
  findings.add_grouped(is_own_cause ? "label " + label.value : "more", skippable(std::move(finding), skip_bad));
  return kNoLabel;
}

}  // namespace candor::classify
