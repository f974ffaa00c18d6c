#include "data/readers/clips/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "data/readers/clips/absences.h"
#include "formats/paths.h"

namespace candor::classify {
namespace {

namespace fs = std::filesystem;

void count(Split split, int64_t label, Listing& listing) {
  if (split == Split::Train) ++listing.listed_training;
  if (split == Split::Validation) ++listing.listed_validation;
  if (label != kNoLabel) ++listing.listed_per_class[label];
}

std::optional<Form> form_wanted(const Entry& entry, const ListingRequest& request) {
  if (const auto asked = form_asked_for(request)) return asked;
  if (const Form named = form_of_file(entry.path); named < Form::Folder) return named;
  // A segment in frames was measured on the extracted frames, so prefer those.
  return entry.segment && !entry.segment->in_seconds ? std::optional(Form::Frames) : std::nullopt;
}

bool are_one_file(const std::vector<StoredClip>& clips) {
  std::error_code error;
  return std::all_of(clips.begin() + 1, clips.end(),
                     [&](const StoredClip& clip) { return fs::equivalent(clip.path, clips.front().path, error); });
}

Finding ambiguous(const Entry& entry, const std::vector<StoredClip>& choices) {
  std::vector<std::string> paths;
  paths.reserve(choices.size());
  for (const StoredClip& choice : choices) paths.push_back(choice.path.string());
  return {.code = Code::SampleAmbiguous,
          .where = entry.origin.with_sample(entry.name),
          .message = fmt::format("'{}' could be any of {}", entry.file_name(), quoted_list(paths)),
          .fix = "keep one of the files, or list its whole name"};
}

void note_assumptions(const Entry& entry, const Location& location, const StoredClip& stored, Findings& findings) {
  const auto note = [&](const std::string& key, std::string_view assumption, std::string fix) {
    findings.add_grouped(key, {.code = Code::DefaultsChosen,
                               .where = entry.origin.with_sample(entry.name),
                               .message = fmt::format("'{}' {}", stored.path.string(), assumption),
                               .fix = std::move(fix)});
  };
  if (location.is_elsewhere) {
    note("elsewhere", fmt::format("is read for '{}', which is not where the list puts it", entry.path),
         "correct the list if that is another clip");
  }
  if (stored.stem == youtube_id_in(entry.id)) {
    note("span", "has no times in its name, so it is cut to them only if it is long enough to be the whole video",
         "none needed");
  }
}

void add_clip(Entry entry, const Location& location, Disk& disk, const Annotations& annotations, Listing& listing) {
  const ListingRequest& request = annotations.request;
  const auto choices = best_of(disk, *location.folder, location.items, form_wanted(entry, request));
  if (!are_one_file(choices)) {
    annotations.findings.add_grouped("stem", skippable(ambiguous(entry, choices), request.skip_bad));
    return;
  }
  note_assumptions(entry, location, choices.front(), annotations.findings);
  ListedClip clip{{.name = std::move(entry.name),
                   .origin = std::move(entry.origin),
                   .split = entry.split,
                   .group = std::move(entry.group)}};
  clip.id = std::move(entry.id);
  clip.label = entry.label;
  clip.segment = std::move(entry.segment);
  // Only a file that is named by the bare id may be the whole video.
  if (clip.segment && clip.segment->may_be_cut && choices.front().stem != youtube_id_in(clip.id)) clip.segment.reset();
  clip.origin.sample = clip.name;
  assign_file(clip, choices.front(), request, annotations.findings);
  listing.clips.push_back(std::move(clip));
}

Listing list_annotated(const ListingRequest& request, Findings& findings) {
  const size_t errors_before = findings.error_count();
  Annotations annotations(request, findings);
  read_annotations(annotations);
  Listing listing{.classes = annotations.table.classes(), .is_from_lists = true};
  listing.listed_per_class.resize(listing.classes.size());
  for (const Entry& entry : annotations.entries) {
    if (entry.is_wanted) count(entry.split, entry.label, listing);
    if (entry.split == Split::Test && !entry.label_name.empty()) listing.has_labelled_tests = true;
  }
  const Path& lists = request.annotation_path->value;
  if (std::ranges::none_of(annotations.entries, &Entry::is_wanted)) {
    if (findings.error_count() > errors_before) return listing;
    findings.add({.code = Code::NoSamples,
                  .where = {.file = lists.string()},
                  .message = fmt::format("'{}' lists no clip for training or validation", lists.string()),
                  .fix = "list some clips, or name other annotations"});
    return listing;
  }

  Disk disk;
  Locator locator(disk, request.video_path ? std::optional(request.video_path->value) : std::nullopt,
                  is_folder(lists) ? lists : lists.parent_path());
  const std::vector<Location> locations = locator.locate(annotations.entries);
  report_absences(annotations, locations, listing, disk, locator);
  listing.clips.reserve(std::ranges::count_if(locations, [](const Location& at) { return at.folder != nullptr; }));
  for (const Location& location : locations) {
    Entry entry = std::move(annotations.entries.front());
    annotations.entries.pop_front();
    if (!entry.is_wanted || location.folder == nullptr || entry.has_unknown_label()) continue;
    add_clip(std::move(entry), location, disk, annotations, listing);
  }
  return listing;
}

Listing list_unannotated(const ListingRequest& request, Findings& findings) {
  if (!request.video_path) {
    throw Fault({.code = Code::Usage,
                 .where = {.flag = "--video-path"},
                 .message = "no clips are named",
                 .fix = "pass --video-path with a folder that holds a folder of clips for each class"});
  }
  if (request.split) {
    findings.add({.code = Code::FlagNoEffect,
                  .where = request.split->origin,
                  .message = "--split has no effect without --annotation-path",
                  .fix = "pass --annotation-path with the folder of split lists"});
  }
  Listing listing = read_class_folders(request, findings);
  listing.listed_per_class.resize(listing.classes.size());
  for (const ListedClip& clip : listing.clips) count(clip.split, clip.label, listing);
  return listing;
}

std::vector<StoredClip> stored_at(const Path& input, bool flow) {
  constexpr int kLevels = 32;
  std::error_code error;
  const fs::file_status status = fs::status(input, error);
  if (!fs::exists(status)) throw_unreadable(input, error ? error.value() : ENOENT);
  Path whole = fs::absolute(input, error).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  const std::string name = whole.filename().string();
  const std::string stem(stem_of(name));
  if (!fs::is_directory(status)) return {{.path = input, .form = form_of_file(name), .stem = stem}};
  Disk disk;
  if (disk.holds_frames(input)) return {{.path = input, .form = Form::Frames, .stem = stem}};
  Folder* folder = disk.open(input);
  if (folder == nullptr || folder->error_number != 0)
    throw_unreadable(input, folder == nullptr ? ENOENT : folder->error_number);
  return contents_below(disk, *folder, flow ? std::optional(Form::Hdf5) : std::nullopt, kLevels).clips;
}

}  // namespace

Listing list_clips(const ListingRequest& request, Findings& findings) {
  try {
    return request.annotation_path ? list_annotated(request, findings) : list_unannotated(request, findings);
  } catch (const Fault& fault) {
    findings.add(fault.finding());
    return {};
  }
}

std::vector<ListedClip> clips_at(const Path& input, bool flow) {
  std::vector<ListedClip> clips;
  for (const StoredClip& stored : stored_at(input, flow)) {
    const std::string name = stored.path.string();
    if (flow && stored.form != Form::Hdf5) continue;
    clips.push_back({{.name = name, .origin = {.file = name, .sample = name}, .split = Split::Test},
                     stored.stem,
                     file_of(stored, flow)});
  }
  if (clips.empty()) {
    throw Fault({.code = Code::NoSamples,
                 .where = {.file = input.string()},
                 .message = fmt::format("'{}' holds no {}", input.string(), flow ? "HDF5 files of flow" : "clips"),
                 .fix = flow ? "name .hdf5 files with the data sets video_u and video_v"
                             : "name a video, an HDF5 file, a folder of frames, or a folder that holds some"});
  }
  std::ranges::sort(clips, {}, &ListedClip::name);
  return clips;
}

}  // namespace candor::classify
