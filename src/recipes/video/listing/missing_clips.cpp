#include "recipes/video/listing/missing_clips.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "diag/phrases.h"

namespace candor::video {
namespace {

constexpr size_t kMostNamesGuessed = 20;
constexpr size_t kMostFoldersReported = 5;

}  // namespace

Path first_path_tried(const Entry& entry, const ListingRequest& request) {
  const Path root = request.video_path ? request.video_path->value : Path();
  if (!entry.folder().empty() || !request.video_path) return root / entry.path;
  return root / (entry.needs_label() ? entry.label_name : "test") / entry.path;
}

void MissingClips::note_found(const Entry& entry, const Location& location) {
  subsets_found_.insert(entry.subset);
  labels_found_.insert(entry.label_name);
  if (!entry.label_name.empty() && location.folder == locator_.own_folder(entry)) has_class_folders_ = true;
}

void MissingClips::blame_root(const Path& better) {
  const std::string root = request_.video_path->value.string();
  causes_["root"] = {"root", fmt::format("many listed clips are not in '{}'", root), "",
                     fmt::format("pass --video-path '{}', where they are", better.string())};
}

void MissingClips::report(const std::vector<const Entry*>& missing) {
  for (const Entry* entry : missing) {
    ++missing_of_subset_[entry->subset];
    if (lacks_folder(*entry)) folders_missing_.insert(entry->label_name);
  }
  for (const StoredClip& clip : unlisted_) unlisted_in_[clip.path.parent_path().filename().string()].push_back(&clip);
  for (const Entry* entry : missing) {
    const Cause& cause = cause_of(*entry);
    findings_.add_grouped(cause.key, skippable({.code = Code::SampleMissing,
                                                .where = entry->origin.with_sample(entry->name),
                                                .message = cause.message,
                                                .cause = cause.why,
                                                .fix = cause.fix},
                                               request_.skip_bad));
  }
}

template <class Describe>
const MissingClips::Cause& MissingClips::cause(const std::string& key, const Describe& describe) {
  const auto [known, is_new] = causes_.try_emplace(key);
  if (is_new) {
    known->second = describe();
    known->second.key = key;
  }
  return known->second;
}

const MissingClips::Cause& MissingClips::cause_of(const Entry& entry) {
  if (causes_.contains("root")) return causes_["root"];
  if (const Folder* own = locator_.own_folder(entry); own != nullptr && own->error_number != 0) {
    return cause("unreadable " + own->path.string(), [&]() -> Cause {
      return {.message = fmt::format("the clips in '{}' cannot be listed", own->path.string()),
              .why = std::generic_category().message(own->error_number),
              .fix = "check the folder's permissions"};
    });
  }
  if (lacks_folder(entry)) return missing_folder(entry);
  const auto tried = [&] { return first_path_tried(entry, request_).string(); };
  const auto absent = [&] {
    return fmt::format("'{}' is listed, but '{}' is not there in any form", entry.name, tried());
  };
  if (const StoredClip* near = near_clip(entry)) {
    return cause("near " + entry.name, [&]() -> Cause {
      return {.message = absent(),
              .fix = fmt::format("did you mean '{}'? correct the list or the file's name", near->path.string())};
    });
  }
  if (!subsets_found_.contains(entry.subset) && missing_of_subset_[entry.subset] > 1) {
    const std::string subset(spellings_of(entry.subset).empty() ? "other" : spellings_of(entry.subset).front());
    return cause("subset " + subset, [&]() -> Cause {
      return {.message = fmt::format("none of the {} {} clips was found", missing_of_subset_[entry.subset], subset),
              .why = fmt::format("the first path tried was '{}'", tried()),
              .fix = "put them with the other clips"};
    });
  }
  return cause("clip", [&]() -> Cause { return {.message = absent(), .fix = "restore it, or take it off the list"}; });
}

bool MissingClips::lacks_folder(const Entry& entry) {
  return has_class_folders_ && !labels_found_.contains(entry.label_name) && locator_.own_folder(entry) == nullptr;
}

const MissingClips::Cause& MissingClips::missing_folder(const Entry& entry) {
  const auto folder = [&] { return first_path_tried(entry, request_).parent_path(); };
  if (folders_missing_.size() > kMostFoldersReported) {
    return cause("folders", [&]() -> Cause {
      const std::vector<std::string> names(folders_missing_.begin(), folders_missing_.end());
      return {.message = fmt::format("{} have no folder in '{}': {}", counted(std::ssize(names), "class"),
                                     folder().parent_path().string(), quoted_list(names)),
              .fix = "restore the folders, or take those classes off the lists"};
    });
  }
  return cause("folder " + entry.label_name, [&]() -> Cause {
    std::vector<std::string> names;
    names.reserve(unlisted_in_.size());
    for (const auto& [name, clips] : unlisted_in_) names.push_back(name);
    const auto similar = closest(folder().filename().string(), names);
    return {.message = fmt::format("the clips of class '{}' are missing", entry.label_name),
            .why = fmt::format("there is no folder '{}'", folder().string()),
            .fix = similar ? fmt::format("did you mean '{}'? rename the folder", *similar)
                           : "restore the folder, or take the class off the lists"};
  });
}

const StoredClip* MissingClips::near_clip(const Entry& entry) {
  if (unlisted_.empty() || ++names_guessed_ > kMostNamesGuessed) return nullptr;
  const std::string_view stem = stem_of(entry.file_name());
  if (const auto moved = std::ranges::find(unlisted_, stem, &StoredClip::stem); moved != unlisted_.end())
    return &*moved;
  const Folder* own = locator_.own_folder(entry);
  const Path folder = own == nullptr ? request_.video_path->value : own->path;
  const auto neighbours = unlisted_in_.find((folder / "").parent_path().filename().string());
  if (neighbours == unlisted_in_.end()) return nullptr;
  std::vector<std::string> stems;
  for (const StoredClip* clip : neighbours->second) stems.push_back(clip->stem);
  const auto similar = closest(stem, stems);
  return similar ? neighbours->second[std::ranges::find(stems, *similar) - stems.begin()] : nullptr;
}

}  // namespace candor::video
