#include "recipes/video/clips.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "diag/phrases.h"
#include "engine/audit.h"
#include "media/facts_json.h"

namespace candor::video {
namespace {

// ActivityNet's frames are extracted at this rate, and a folder of them can't tell.
constexpr double kExtractedFramesPerSecond = 30;

// Tools differ by a frame or two in what they extract from a video, and times are given more loosely still.
double slack_in_frames(const Clip& clip, double rate) {
  if (clip.segment->in_seconds) return rate;
  return clip.file.storage == media::Storage::Video ? 2 : 0;
}

// Cuts `clip` to its segment. False if that lies beyond its end.
bool apply_segment(Clip& clip, bool skip_bad, Findings& findings) {
  clip.frames = clip.facts.frames;
  if (!clip.segment) return true;
  const Segment& segment = *clip.segment;
  const bool knows_rate = clip.facts.frames_per_second > 0;
  if (segment.in_seconds && !knows_rate) {
    findings.add_grouped("rate", {.code = Code::DefaultsChosen,
                                  .where = clip.origin,
                                  .message = "segments are in seconds, and frames are taken to be 30 a second",
                                  .cause = "extracted frames do not record their rate",
                                  .fix = "if the rate was another, give the videos themselves"});
  }
  const double rate = knows_rate ? clip.facts.frames_per_second : kExtractedFramesPerSecond;
  const double begin = std::floor(segment.begin * (segment.in_seconds ? rate : 1));
  const double end = std::max(std::ceil(segment.end * (segment.in_seconds ? rate : 1)), begin + 1);
  const auto available = static_cast<double>(clip.facts.frames);
  if (end > available) {
    Finding finding{.code = Code::SegmentOutOfRange,
                    .where = segment.origin.with_sample(clip.name),
                    .message = fmt::format("the segment ends at frame {:.0f}, and the clip has {}", end,
                                           counted(clip.facts.frames, "frame")),
                    .fix = "extract the clip's frames again or correct its segment",
                    .related = {{{.file = clip.file.path.string()}, "is the clip"}}};
    if (begin >= available || end > available + slack_in_frames(clip, rate)) {
      findings.add_grouped("beyond", skippable(finding, skip_bad));
      return false;
    }
    finding.severity = Severity::Note;
    finding.fix = "none needed: so near the end, the segment is cut to the clip";
    findings.add_grouped("cut", finding);
  }
  clip.first = static_cast<int64_t>(begin);
  clip.frames = static_cast<int64_t>(std::min(end, available)) - clip.first;
  return true;
}

}  // namespace

Clips audit_clips(std::vector<ListedClip> listed, const Path& scope, const Machine& machine, bool skip_bad,
                  Findings& findings) {
  // A video with several segments is decoded once.
  std::map<std::string, size_t> index_of_file;
  std::vector<const ListedClip*> files;
  for (const ListedClip& clip : listed) {
    if (index_of_file.try_emplace(clip.file.path.string(), files.size()).second) files.push_back(&clip);
  }
  const auto facts = audit({.scope = std::filesystem::absolute(scope).string(),
                            .count = std::ssize(files),
                            .origin = [&](int64_t i) { return files[i]->origin; },
                            .stamp = [&](int64_t i) { return media::stamp_of(files[i]->file); },
                            .inspect = [&](int64_t i) { return Json(media::inspect(files[i]->file)); }},
                           std::max(machine.threads, machine.workers), skip_bad, findings);
  Clips clips;
  clips.reserve(listed.size());
  for (ListedClip& entry : listed) {
    const std::optional<Json>& found = facts[index_of_file.at(entry.file.path.string())];
    if (!found) continue;
    Clip clip{std::move(entry), found->get<media::ClipFacts>()};
    if (apply_segment(clip, skip_bad, findings)) clips.push_back(std::move(clip));
  }
  return clips;
}

}  // namespace candor::video
