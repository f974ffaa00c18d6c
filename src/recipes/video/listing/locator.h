#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "recipes/video/listing/annotations.h"
#include "recipes/video/listing/stored_clips.h"

namespace candor::video {

// The items that an entry names: one clip in each of its forms, or several clips that it cannot tell apart.
struct Location {
  Folder* folder = nullptr;  // null if there are none
  std::vector<Item*> items;
  bool is_elsewhere = false;  // not in the folder or the subset that the list gives
};

// Looks for listed clips: at their own paths, and under LABEL/, SUBSET/LABEL/, the root itself and SUBSET/.
class Locator {
 public:
  // `root` is --video-path. A listed path may also start at the working folder or at `list_folder`.
  Locator(Disk& disk, const std::optional<Path>& root, std::optional<Path> list_folder);

  // Claims what it finds. No entry gets an item that another one names more closely.
  std::vector<Location> locate(const std::deque<Entry>& entries);
  // Claims nothing.
  bool can_find(const Entry& entry) { return find(entry, Match::Loose).folder != nullptr; }
  // The folder that the entry's path or label names, if it exists.
  Folder* own_folder(const Entry& entry) { return places_of(entry).own; }

 private:
  struct Places {
    std::vector<Folder*> likely;
    std::vector<Folder*> unlikely;
    Folder* own = nullptr;
  };

  const Places& places_of(const Entry& entry);
  std::vector<Folder*> under_root(const Path& relative, std::span<const Subset> subsets);
  std::vector<Item*> items_in(Folder& folder, const Entry& entry, Match match);
  Location find(const Entry& entry, Match match);

  Disk& disk_;
  Folder* root_;
  std::optional<Path> list_folder_;
  std::map<std::tuple<Subset, std::string, std::string>, Places> places_;
};

}  // namespace candor::video
