#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "data/readers/clips/annotations.h"
#include "data/readers/clips/stored_clips.h"

namespace candor::classify {

// The files that match an entry: one clip in each of its stored forms, or several clips if the entry is ambiguous.
struct Location {
  Folder* folder = nullptr;  // null if there are none
  std::vector<Item*> items;
  bool is_elsewhere = false;  // not in the folder or the split that the list gives
};

// Looks for listed clips: at their own paths, and under LABEL/, SPLIT/LABEL/, the root itself and SPLIT/.
class Locator {
 public:
  // `root` is --video-path. A listed path may also start at the working folder or at `list_folder`.
  Locator(Disk& disk, const std::optional<Path>& root, std::optional<Path> list_folder);

  // Locates each entry, and claims the files that it finds. No entry gets a file that another one matches more closely.
  std::vector<Location> locate(const std::deque<Entry>& entries);
  // Looks for an entry without claiming any file.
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
  std::vector<Folder*> under_root(const Path& relative, std::span<const Split> splits);
  std::vector<Item*> items_in(Folder& folder, const Entry& entry, Match match);
  Location find(const Entry& entry, Match match);

  Disk& disk_;
  Folder* root_;
  std::optional<Path> list_folder_;
  std::map<std::tuple<Split, std::string, std::string>, Places> places_;
};

struct BetterRoot {
  Path path;
  bool has_all = false;
};

// Searches a few levels below, above and beside `start` for the folder that holds the most of `sample`.
std::optional<BetterRoot> search_for_root(const Path& start, std::span<const Entry* const> sample);

}  // namespace candor::classify
