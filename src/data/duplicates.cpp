#include "data/duplicates.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <unordered_map>

namespace candor {
namespace {

bool is_trained_on(const Sample& sample) { return sample.split == Split::Train || sample.split == Split::Unassigned; }

std::string_view purpose_of(const Sample& sample) {
  if (is_trained_on(sample)) return "training";
  return sample.split == Split::Test ? "testing" : "validation";
}

// Training samples come first, so that a leak is reported at the sample that is scored.
template <class Visit>
void visit_training_first(std::span<const ComparedSample> samples, const Visit& visit) {
  for (const bool in_training : {true, false}) {
    for (const ComparedSample& compared : samples) {
      if (is_trained_on(*compared.sample) == in_training) visit(compared);
    }
  }
}

Finding about_pair(Code code, const Sample& sample, const Sample& other, std::string message, std::string fix) {
  return {.code = code,
          .where = sample.origin,
          .message = std::move(message),
          .fix = std::move(fix),
          .related = {{other.origin, fmt::format("is in {}", purpose_of(other))}}};
}

void report_duplicate(const ComparedSample& copy, const ComparedSample& first, std::string_view content,
                      Findings& findings) {
  const Sample& sample = *copy.sample;
  const Sample& other = *first.sample;
  const bool is_same_file = !copy.file.empty() && copy.file == first.file;
  const std::string what = is_same_file ? fmt::format("'{}' is listed twice", sample.name)
                                        : fmt::format("'{}' has the same {} as '{}'", sample.name, content, other.name);
  const auto report = [&](Code code, std::string message, std::string fix) {
    findings.add_grouped(is_same_file ? "listed" : "copied",
                         about_pair(code, sample, other, std::move(message), std::move(fix)));
  };
  const bool leaks = purpose_of(sample) != purpose_of(other);
  if (leaks) {
    report(Code::SplitLeak, fmt::format("{}: for {} and for {}", what, purpose_of(sample), purpose_of(other)),
           "keep it in one split, or the score will flatter the model");
  }
  if (copy.label != first.label && !copy.label.empty() && !first.label.empty()) {
    report(Code::LabelConflict, fmt::format("{}: as '{}' and as '{}'", what, copy.label, first.label),
           "keep the one whose label is right");
  } else if (!leaks) {
    report(Code::SampleDuplicate, what, "remove one, or it counts twice");
  }
}

}  // namespace

void check_duplicates(std::span<const ComparedSample> samples, std::string_view content, Findings& findings) {
  std::unordered_map<std::string_view, const ComparedSample*> by_digest;
  visit_training_first(samples, [&](const ComparedSample& compared) {
    if (compared.sample->digest.empty()) return;
    const auto [first, is_new] = by_digest.try_emplace(compared.sample->digest, &compared);
    if (!is_new) report_duplicate(compared, *first->second, content, findings);
  });
}

void check_group_leaks(std::span<const ComparedSample> samples, std::string_view noun, const std::string& fix,
                       Findings& findings) {
  if (findings.has(Code::SplitBySample)) return;  // that finding already reports the leak
  std::map<std::pair<std::string_view, std::string_view>, const Sample*> trained;
  std::set<std::string_view> digests;
  visit_training_first(samples, [&](const ComparedSample& compared) {
    const Sample& sample = *compared.sample;
    const bool is_duplicate = !sample.digest.empty() && !digests.insert(sample.digest).second;
    if (sample.group.empty()) return;
    if (is_trained_on(sample)) trained.try_emplace({sample.group, compared.label}, &sample);
    const auto twin = trained.find({sample.group, compared.label});
    if (is_trained_on(sample) || is_duplicate || twin == trained.end()) return;
    findings.add_grouped("group", about_pair(Code::SplitLeak, sample, *twin->second,
                                             fmt::format("'{}' is from the same {} ('{}') as '{}', which is trained on",
                                                         sample.name, noun, sample.group, twin->second->name),
                                             fix));
  });
}

}  // namespace candor
