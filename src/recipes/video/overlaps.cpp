#include "recipes/video/overlaps.h"

#include <fmt/format.h>

#include <map>
#include <tuple>

namespace candor::video {
namespace {

std::string_view side_of(const Clip& clip) {
  if (clip.subset == Subset::Validation) return "validation";
  return clip.subset == Subset::Testing ? "testing" : "training";
}

Finding about(Code code, const Clip& clip, const Clip& other, std::string message, std::string fix) {
  return {.code = code,
          .where = clip.origin,
          .message = std::move(message),
          .fix = std::move(fix),
          .related = {{other.origin, fmt::format("is in {}", side_of(other))}}};
}

void report_copy(const Clip& copy, const Clip& first, std::span<const Sourced<std::string>> classes,
                 Findings& findings) {
  const bool is_same_file = copy.file.path == first.file.path;
  const std::string what = is_same_file ? fmt::format("'{}' is listed twice", copy.name)
                                        : fmt::format("'{}' has the same frames as '{}'", copy.name, first.name);
  const std::string kind = is_same_file ? "listed" : "copied";
  if (side_of(copy) != side_of(first)) {
    findings.add_grouped(kind, about(Code::SplitLeak, copy, first,
                                     fmt::format("{}: for {} and for {}", what, side_of(copy), side_of(first)),
                                     "keep it on one side, or the score will flatter the model"));
  }
  if (copy.label != first.label && copy.label != kNoLabel && first.label != kNoLabel) {
    findings.add_grouped(
        kind, about(Code::LabelConflict, copy, first,
                    fmt::format("{}: as '{}' and as '{}'", what, classes[copy.label].value, classes[first.label].value),
                    "keep the one whose label is right"));
  } else if (side_of(copy) == side_of(first)) {
    findings.add_grouped(kind, about(Code::SampleDuplicate, copy, first, what, "remove one, or it counts twice"));
  }
}

}  // namespace

void check_overlaps(const Clips& clips, std::span<const Sourced<std::string>> classes, Findings& findings) {
  std::map<std::tuple<std::string_view, int64_t, int64_t>, const Clip*> by_content;
  std::map<std::pair<std::string_view, int64_t>, const Clip*> trained_sources;
  // Training goes first, so that a leak is reported at the clip that is scored.
  for (const bool in_training : {true, false}) {
    for (const Clip& clip : clips) {
      if ((side_of(clip) == "training") != in_training) continue;
      const auto [first, is_new] = by_content.try_emplace({clip.facts.digest, clip.first, clip.frames}, &clip);
      if (!is_new) report_copy(clip, *first->second, classes, findings);
      if (!is_new || clip.source.empty()) continue;
      // Only within a class: published splits share films between classes, which gives no label away.
      if (in_training) {
        trained_sources.try_emplace({clip.source, clip.label}, &clip);
      } else if (const auto twin = trained_sources.find({clip.source, clip.label});
                 twin != trained_sources.end() && !findings.has(Code::SplitBySample)) {
        findings.add_grouped(
            "source", about(Code::SplitLeak, clip, *twin->second,
                            fmt::format("'{}' is cut from the same video as '{}', which is trained on", clip.name,
                                        twin->second->name),
                            "keep the clips of one video on one side, or the score will flatter the model"));
      }
    }
  }
}

}  // namespace candor::video
