#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include "data/readers/clips/absences.h"
#include "data/readers/clips/class_table.h"
#include "data/readers/clips/stored_clips.h"
#include "diag/phrases.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

// Class names are stored with the weights as JSON, so they must be UTF-8.
std::string class_name_of(const Path& folder) { return with_bytes_escaped(normalized(folder.filename().string())); }

constexpr int kLevelsInClass = 8;
constexpr int kLevelsSearched = 3;

class ClassFolders {
 public:
  ClassFolders(const ListingRequest& request, Findings& findings)
      : request_(request), findings_(findings), root_(request.video_path->value), form_(form_asked_for(request)) {}

  Listing read() {
    std::error_code error;
    if (std::filesystem::is_regular_file(root_, error)) throw_no_classes({});
    const Contents top = contents(root_);
    const std::map<Split, Path> splits = split_folders(top);
    if (splits.empty()) {
      if (classes_with_clips(top) == 0) throw_no_classes(top);
      set_classes(root_);
      add_classes(root_, Split::Unassigned);
    } else {
      add_splits(top, splits);
    }
    report_unlisted(unlisted_, "outside the class folders", "move each into the folder of its class", findings_);
    return std::move(listing_);
  }

 private:
  Folder& open(const Path& path) {
    Folder* folder = disk_.open(path);
    if (folder == nullptr) throw_unreadable(path, errno);
    if (folder->error_number != 0) throw_unreadable(path, folder->error_number);
    return *folder;
  }

  Contents contents(const Path& path) { return contents_of(disk_, open(path), form_); }

  int64_t classes_with_clips(const Contents& parent) {
    return std::ranges::count_if(parent.subfolders, [&](const Path& path) {
      Folder* folder = disk_.open(path);
      return folder != nullptr && std::ranges::any_of(folder->items, [&](Item& item) {
               return item.form < Form::Folder || disk_.holds_frames(*folder, item);
             });
    });
  }

  // Returns the folder of each split. It is empty unless train/ holds class folders, since "train" may also be a class.
  std::map<Split, Path> split_folders(const Contents& top) {
    std::map<Split, Path> folders;
    for (const Path& path : top.subfolders) {
      if (const auto split = split_named(path.filename().string())) folders.try_emplace(*split, path);
    }
    if (folders.empty()) return folders;
    const Contents first = contents(folders.begin()->second);
    const bool is_all_splits = folders.size() > 1 && folders.size() == top.subfolders.size();
    if (classes_with_clips(first) == 0) {
      if (is_all_splits) throw_no_classes(first, folders.begin()->second);
      return {};
    }
    return folders.contains(Split::Train) || folders.size() == top.subfolders.size() ? folders : decltype(folders)();
  }

  void add_splits(const Contents& top, std::map<Split, Path> folders) {
    set_classes(folders.begin()->second);
    const auto test = folders.find(Split::Test);
    if (test != folders.end() && test != folders.begin() && !folders.contains(Split::Validation) &&
        classes_with_clips(contents(test->second)) > 0) {
      findings_.add(
          {.code = Code::DefaultsChosen,
           .where = {.file = test->second.string()},
           .message = fmt::format("there is no val folder, so '{}' is used for validation", test->second.string()),
           .fix = "add a val folder to keep the test clips unseen"});
      folders[Split::Validation] = test->second;
      folders.erase(test);
    }
    for (const auto& [split, path] : folders) {
      if (split == Split::Test) listing_.has_labelled_tests = !contents(path).subfolders.empty();
      if (split == Split::Test && !request_.with_testing) continue;
      const bool is_unsplit = split == Split::Train && !folders.contains(Split::Validation);
      add_classes(path, is_unsplit ? Split::Unassigned : split);
    }
    unlisted_.insert(unlisted_.end(), top.clips.begin(), top.clips.end());
    for (const Path& path : top.subfolders) {
      if (std::ranges::any_of(folders, [&](const auto& used) { return used.second == path; })) continue;
      ignore(path, "is not the folder of a subset");
    }
  }

  void set_classes(const Path& parent) {
    for (const Path& path : contents(parent).subfolders) {
      listing_.classes.push_back({class_name_of(path), {.file = path.string()}});
    }
    table_ = {listing_.classes, {{.file = parent.string()}, "the training folder"}, ClassTable::Spelling::Loose};
  }

  void add_classes(const Path& parent, Split split) {
    const Contents inside = contents(parent);
    const std::string prefix = parent == root_ ? "" : parent.filename().string() + "/";
    for (const Path& path : inside.subfolders) add_class(path, prefix, split);
    for (const StoredClip& stored : inside.clips) {
      if (split == Split::Test) {
        add_clip(stored, prefix + stored.stem, split, std::nullopt);
      } else {
        unlisted_.push_back(stored);
      }
    }
  }

  void add_class(const Path& path, const std::string& prefix, Split split) {
    Folder& folder = open(path);
    Contents inside = contents_below(disk_, folder, form_, kLevelsInClass);
    // An empty folder is a clip whose frames were never extracted, unless its video is beside it.
    std::set<Path> stems;
    for (size_t i = 0; !inside.subfolders.empty() && i < inside.clips.size(); ++i) {
      stems.insert(inside.clips[i].path.parent_path() / inside.clips[i].stem);
    }
    for (const Path& empty : inside.subfolders) {
      if (!stems.contains(empty))
        inside.clips.push_back({.path = empty, .form = Form::Frames, .stem = empty.filename().string()});
    }
    const Sourced<std::string> label{class_name_of(path), {.file = path.string()}};
    for (const StoredClip& stored : inside.clips) {
      std::string name = prefix + label.value + stored.path.native().substr(folder.path.native().size());
      if (!stored.shares_stem) name.resize(stem_of(name).size());
      add_clip(stored, std::move(name), split, label);
    }
    for (const Path& other : inside.other_files) ignore(other, "is not a video, an HDF5 file or a folder of frames");
  }

  void add_clip(const StoredClip& stored, std::string name, Split split,
                const std::optional<Sourced<std::string>>& label) {
    ListedClip clip{
        {.name = std::move(name), .split = split, .group = source_of(stored.stem, label ? label->value : "")}};
    clip.id = stored.shares_stem ? stored.path.filename().string() : stored.stem;
    clip.origin = {.file = stored.path.string(), .sample = clip.name};
    if (label) {
      clip.label = table_.resolve(*label, clip.name, request_.skip_bad, findings_);
      if (clip.label == kNoLabel) return;
    }
    assign_file(clip, stored, request_, findings_);
    listing_.clips.push_back(std::move(clip));
  }

  void ignore(const Path& path, const std::string& why) {
    findings_.add_grouped(why, {.code = Code::FileIgnored,
                                .where = {.file = path.string()},
                                .message = fmt::format("'{}' {}, and is not read", path.string(), why)});
  }

  // The nearest folder below the root that could be --video-path.
  std::optional<Path> better_root(const Contents& top) {
    std::vector<Path> level = top.subfolders;
    for (int depth = 0; depth < kLevelsSearched; ++depth) {
      std::vector<Path> next;
      for (const Path& path : level) {
        Folder* folder = disk_.open(path);
        if (folder == nullptr) continue;
        const Contents inside = contents_of(disk_, *folder, form_);
        const bool is_split = split_named(path.filename().string()).has_value();
        if (classes_with_clips(inside) > 0) return is_split && depth > 0 ? path.parent_path() : path;
        next.insert(next.end(), inside.subfolders.begin(), inside.subfolders.end());
      }
      level = std::move(next);
    }
    return std::nullopt;
  }

  [[noreturn]] void throw_no_classes(const Contents& inside, const std::optional<Path>& split = std::nullopt) {
    const Path folder = split.value_or(root_);
    const std::string example = inside.clips.empty() ? "clip.mp4" : inside.clips.front().path.filename().string();
    Finding finding{.code = Code::NoSamples,
                    .where = request_.video_path->origin,
                    .message = fmt::format("'{}' holds no class folders with clips", folder.string()),
                    .fix = fmt::format("make a folder for each class and put its clips there, as in '{}'; or give "
                                       "--annotation-path a CSV file with the columns path,label",
                                       (folder / "CLASS" / example).string())};
    if (disk_.open(folder) == nullptr) {
      finding.cause = "it is a file";
      finding.fix = "name the folder that holds a folder for each class";
    } else if (!inside.clips.empty()) {
      finding.cause = fmt::format("it holds {} directly, so nothing tells their classes",
                                  counted(std::ssize(inside.clips), "clip"));
    } else if (const auto better = better_root(inside)) {
      finding.fix = fmt::format("pass --video-path '{}', which does", better->string());
    }
    throw Fault(std::move(finding));
  }

  const ListingRequest& request_;
  Findings& findings_;
  Path root_;
  std::optional<Form> form_;
  Disk disk_;
  ClassTable table_;
  Listing listing_;
  std::vector<StoredClip> unlisted_;
};

}  // namespace

Listing read_class_folders(const ListingRequest& request, Findings& findings) {
  return ClassFolders(request, findings).read();
}

}  // namespace candor::classify
