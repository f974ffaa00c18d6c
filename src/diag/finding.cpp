#include "diag/finding.h"

#include <algorithm>

#include "diag/catalogue.h"

namespace candor {
namespace {

constexpr size_t kMostOthersNamed = 40;

std::string name_in_group(const Origin& where) {
  if (!where.sample.empty()) return where.sample;
  return where.layer.empty() || where.line == 0 ? where.file : where.layer;
}

}  // namespace

Severity severity_of(const Finding& finding) { return finding.severity.value_or(entry_of(finding.code).severity); }

Finding skippable(Finding finding, bool skip_bad) {
  if (skip_bad) {
    finding.severity = Severity::Warning;
    finding.related.push_back({.where = {.flag = "--skip-bad"}, .note = "leaves it out"});
  } else {
    finding.fix +=
        finding.fix.empty() ? "pass --skip-bad to go on without it" : ", or pass --skip-bad to go on without it";
  }
  return finding;
}

void Findings::add(Finding finding) { findings_.push_back(std::move(finding)); }

void Findings::add_grouped(const std::string& cause_key, Finding finding) {
  const auto [group, is_first] = groups_.try_emplace({finding.code, cause_key}, findings_.size());
  if (is_first) {
    add(std::move(finding));
    return;
  }
  Finding& first = findings_[group->second];
  ++first.count;
  const std::string name = name_in_group(finding.where);
  if (!name.empty() && first.others.size() < kMostOthersNamed) first.others.push_back(name);
}

size_t Findings::error_count() const { return std::ranges::count(findings_, Severity::Error, severity_of); }

bool Findings::has(Code code) const { return std::ranges::find(findings_, code, &Finding::code) != findings_.end(); }

}  // namespace candor
