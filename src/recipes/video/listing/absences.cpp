#include "recipes/video/listing/absences.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "diag/phrases.h"
#include "recipes/video/listing/missing_clips.h"
#include "recipes/video/listing/root_search.h"

namespace candor::video {
namespace {

constexpr int kLevelsLookedThrough = 2;  // SUBSET/LABEL/
constexpr size_t kEntriesSampled = 24;

// Spread over the whole list, which is often sorted by class.
std::vector<const Entry*> sample_of(const std::vector<const Entry*>& entries) {
  std::vector<const Entry*> sample;
  const size_t count = std::min(entries.size(), kEntriesSampled);
  sample.reserve(count);
  for (size_t i = 0; i < count; ++i) sample.push_back(entries[i * entries.size() / count]);
  return sample;
}

Finding no_samples(const std::vector<const Entry*>& wanted, const ListingRequest& request, const Listing& counts) {
  const bool has_split = counts.listed_training + counts.listed_validation > 0;
  const std::string listed = fmt::format(
      "{} in {}",
      has_split ? fmt::format("{} training and {} validation clips", counts.listed_training, counts.listed_validation)
                : counted(std::ssize(wanted), "clip"),
      counted(std::ssize(counts.classes), "class"));
  const Path tried = first_path_tried(*wanted.front(), request);
  Finding finding{.code = Code::NoSamples,
                  .where = {.flag = "--video-path"},
                  .message = fmt::format("the lists give {}, and none was found", listed),
                  .cause = fmt::format("--video-path is not given; the first path tried was '{}'", tried.string()),
                  .fix = "pass --video-path with the folder that holds the class folders",
                  .related = {{wanted.front()->origin, "the first clip listed"}}};
  Path start = ".";
  if (request.video_path) {
    start = request.video_path->value;
    std::error_code error;
    const bool exists = std::filesystem::exists(start, error);
    const bool is_folder = std::filesystem::is_directory(start, error);
    finding.where = request.video_path->origin;
    finding.message = fmt::format("the lists give {}, and none is in '{}'", listed, start.string());
    finding.cause = fmt::format("the first path tried was '{}'", tried.string());
    if (!is_folder) finding.cause += fmt::format("; '{}' {}", start.string(), exists ? "is a file" : "does not exist");
  }
  if (const auto better = search_for_root(start, sample_of(wanted))) {
    finding.fix = fmt::format("pass --video-path '{}', where {} are", better->path.string(),
                              better->has_all ? "they" : "some of them");
  }
  return finding;
}

}  // namespace

void report_absences(const Annotations& annotations, std::span<const Location> locations, const Listing& counts,
                     Disk& disk, Locator& locator) {
  const ListingRequest& request = annotations.request;
  std::vector<const Entry*> wanted;
  std::vector<const Entry*> missing;
  for (size_t i = 0; i < locations.size(); ++i) {
    const Entry& entry = annotations.entries[i];
    if (!entry.is_wanted) continue;
    wanted.push_back(&entry);
    if (locations[i].folder == nullptr) missing.push_back(&entry);
  }
  if (missing.size() == wanted.size()) {
    annotations.findings.add(no_samples(wanted, request, counts));
    return;
  }
  // An unknown label is reported already, and is why its folder was not found.
  std::erase_if(missing, [](const Entry* entry) { return entry->has_unknown_label(); });

  Folder* root = request.video_path ? disk.open(request.video_path->value) : nullptr;
  std::vector<StoredClip> unlisted;
  if (root != nullptr) unlisted = contents_below(disk, *root, std::nullopt, kLevelsLookedThrough).clips;
  if (!missing.empty()) {
    MissingClips causes(annotations, locator, unlisted);
    for (size_t i = 0; i < locations.size(); ++i) {
      if (locations[i].folder != nullptr) causes.note_found(annotations.entries[i], locations[i]);
    }
    if (root != nullptr && 2 * missing.size() >= wanted.size()) {
      std::vector<const Entry*> sample = sample_of(wanted);
      sample.push_back(missing.front());
      const auto better = search_for_root(root->path, sample);
      if (better && better->has_all && disk.open(better->path) != root) causes.blame_root(better->path);
    }
    causes.report(missing);
  }
  if (annotations.has_rejections) return;  // the lines that were not understood may name them
  std::set<std::string> unknown;
  for (const Entry* entry : wanted) {
    if (entry->has_unknown_label()) unknown.emplace(stem_of(entry->file_name()));
  }
  std::erase_if(unlisted, [&](const StoredClip& clip) { return unknown.contains(clip.stem); });
  report_unlisted(unlisted, "that no list names", "list them if they should be used", annotations.findings);
}

void report_unlisted(std::span<const StoredClip> clips, std::string_view why, std::string fix, Findings& findings) {
  Finding note{.code = Code::SampleUnlisted,
               .message = fmt::format("left out: {} {}", counted(std::ssize(clips), "clip"), why),
               .fix = std::move(fix)};
  for (const StoredClip& clip : clips) {
    note.where.file = clip.path.string();
    findings.add_grouped("unlisted", note);
  }
}

}  // namespace candor::video
