#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/readers/clips/names.h"
#include "formats/files.h"

namespace candor::classify {

// How closely a listed name matches a file's name.
enum class Match : std::uint8_t { Exact, OtherExtension, Loose, None };

// Returns the folder that holds `path`, even if that is "." or ends in a slash.
Path folder_above(const Path& path);

struct Item {
  std::string name;
  std::string key;  // loose(stem_of(name))
  Form form = Form::Other;
  Match claim = Match::None;  // the closest match that any list entry has made
};

struct Folder {
  Path path;
  std::vector<Item> items;  // sorted by key, then by name; junk files are left out
  int error_number = 0;     // why it could not be listed

  [[nodiscard]] std::span<Item> with_key(std::string_view key);
  [[nodiscard]] std::span<Item> with_key_prefix(std::string_view prefix);
};

// A cache of folder listings. Pointers to its folders and their items are valid for as long as it lives.
class Disk {
 public:
  // Returns null if the path is not a folder. "" is the working folder.
  Folder* open(const Path& path);
  // Opens `relative` below `start`, matching each component exactly or else loosely. Returns null if `start` is null.
  Folder* below(Folder* start, const Path& relative);
  // Whether the folder holds mostly images. Such a folder's listing is not cached.
  bool holds_frames(const Path& path);
  // Like the above, but also records the answer in the item's form.
  bool holds_frames(const Folder& parent, Item& item);

 private:
  using Identity = std::pair<uint64_t, uint64_t>;  // device and inode: links give a folder several paths
  static std::optional<Identity> identity_of(const Path& path);

  std::map<Identity, Folder> folders_;
};

}  // namespace candor::classify
