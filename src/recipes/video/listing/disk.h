#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/files.h"
#include "recipes/video/listing/names.h"

namespace candor::video {

// How far a listed name is from the stored one.
enum class Match : std::uint8_t { Exact, OtherExtension, Loose, None };

struct Item {
  std::string name;
  std::string key;  // loose(stem_of(name))
  Form form = Form::Other;
  Match claim = Match::None;  // the closest that a list has come to naming it
};

struct Folder {
  Path path;
  std::vector<Item> items;  // by key, then name; without litter
  int error_number = 0;     // why it could not be listed

  [[nodiscard]] std::span<Item> with_key(std::string_view key);
  [[nodiscard]] std::span<Item> with_key_prefix(std::string_view prefix);
};

// The folders seen so far, each listed once. Pointers to them and to their items last as long as it does.
class Disk {
 public:
  // Null unless it is a folder. "" is the working folder.
  Folder* open(const Path& path);
  // Each part of `relative` is matched exactly or, failing that, loosely. Null if `start` is.
  Folder* below(Folder* start, const Path& relative);
  // Whether most of what it holds is images. Such a folder is not kept in memory.
  bool holds_frames(const Path& path);
  // The same, and the answer is recorded in the item's form.
  bool holds_frames(const Folder& parent, Item& item);

 private:
  using Identity = std::pair<uint64_t, uint64_t>;  // device and inode: links give a folder several paths
  static std::optional<Identity> identity_of(const Path& path);

  std::map<Identity, Folder> folders_;
};

}  // namespace candor::video
