#include "data/readers/clips/absences.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <system_error>

#include "data/readers/clips/locator.h"
#include "diag/phrases.h"
#include "formats/paths.h"

namespace candor::classify {
namespace {

constexpr int kLevelsLookedThrough = 2;  // SPLIT/LABEL/
constexpr int64_t kEntriesSampled = 24;  // spread over the whole list, because it is often sorted by class
constexpr size_t kMostNamesGuessed = 20;
constexpr size_t kMostFoldersReported = 5;

Path first_path_tried(const Entry& entry, const ListingRequest& request) {
  const Path root = request.video_path ? request.video_path->value : Path();
  if (!entry.folder().empty() || !request.video_path) return root / entry.path;
  return root / (entry.needs_label() ? entry.label_name : "test") / entry.path;
}

Finding no_samples(const std::vector<const Entry*>& wanted, const ListingRequest& request, const Listing& counts) {
  const bool is_split = counts.listed_training + counts.listed_validation > 0;
  const std::string listed = fmt::format(
      "{} in {}",
      is_split ? fmt::format("{} training and {} validation clips", counts.listed_training, counts.listed_validation)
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
    finding.where = request.video_path->origin;
    finding.message = fmt::format("the lists give {}, and none is in '{}'", listed, start.string());
    finding.cause = fmt::format("the first path tried was '{}'", tried.string());
    if (std::error_code error; !is_folder(start)) {
      finding.cause += fmt::format("; '{}' {}", start.string(),
                                   std::filesystem::exists(start, error) ? "is a file" : "does not exist");
    }
  }
  if (const auto better = search_for_root(start, spread_over(wanted, kEntriesSampled))) {
    finding.fix = fmt::format("pass --video-path '{}', where {} are", better->path.string(),
                              better->has_all ? "they" : "some of them");
  }
  return finding;
}

// Reports missing clips, with one finding for each cause. It infers the causes from the clips that were found.
class MissingClips {
 public:
  MissingClips(const Annotations& annotations, Locator& locator, std::span<const StoredClip> unlisted)
      : request_(annotations.request), findings_(annotations.findings), locator_(locator), unlisted_(unlisted) {}

  void note_found(const Entry& entry, const Location& location) {
    splits_found_.insert(entry.split);
    labels_found_.insert(entry.label_name);
    if (!entry.label_name.empty() && location.folder == locator_.own_folder(entry)) has_class_folders_ = true;
  }

  // Gives all the missing clips one cause: --video-path should be `better`.
  void blame_root(const Path& better) {
    const std::string root = request_.video_path->value.string();
    causes_["root"] = {"root", fmt::format("many listed clips are not in '{}'", root), "",
                       fmt::format("pass --video-path '{}', where they are", better.string())};
  }

  void report(const std::vector<const Entry*>& missing) {
    for (const Entry* entry : missing) {
      ++missing_of_split_[entry->split];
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

 private:
  struct Cause {
    std::string key, message, why, fix;
  };

  // Returns the cause for `key`. `describe` is called only for the first clip that has it.
  template <class Describe>
  const Cause& cause(const std::string& key, const Describe& describe) {
    const auto [known, is_new] = causes_.try_emplace(key);
    if (is_new) {
      known->second = describe();
      known->second.key = key;
    }
    return known->second;
  }

  const Cause& cause_of(const Entry& entry) {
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
    if (!splits_found_.contains(entry.split) && missing_of_split_[entry.split] > 1) {
      const std::string split(spellings_of(entry.split).empty() ? "other" : spellings_of(entry.split).front());
      return cause("subset " + split, [&]() -> Cause {
        return {.message = fmt::format("none of the {} {} clips was found", missing_of_split_[entry.split], split),
                .why = fmt::format("the first path tried was '{}'", tried()),
                .fix = "put them with the other clips"};
      });
    }
    return cause("clip",
                 [&]() -> Cause { return {.message = absent(), .fix = "restore it, or take it off the list"}; });
  }

  bool lacks_folder(const Entry& entry) {
    return has_class_folders_ && !labels_found_.contains(entry.label_name) && locator_.own_folder(entry) == nullptr;
  }

  const Cause& missing_folder(const Entry& entry) {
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

  // An unlisted clip with the same name anywhere, or with a similar one in the same folder.
  const StoredClip* near_clip(const Entry& entry) {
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

  const ListingRequest& request_;
  Findings& findings_;
  Locator& locator_;
  std::span<const StoredClip> unlisted_;
  std::map<std::string, std::vector<const StoredClip*>> unlisted_in_;  // by the name of their folder
  std::set<Split> splits_found_;
  std::set<std::string> labels_found_;
  std::set<std::string> folders_missing_;
  std::map<Split, int64_t> missing_of_split_;
  std::map<std::string, Cause> causes_;
  size_t names_guessed_ = 0;
  bool has_class_folders_ = false;
};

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
  // An unknown label has been reported already, and it explains why the clip's folder was not found.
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
      std::vector<const Entry*> sample = spread_over(wanted, kEntriesSampled);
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

}  // namespace candor::classify
