#include "data/readers/clips/disk.h"

#include <sys/stat.h>

#include <algorithm>
#include <tuple>

#include "formats/junk_files.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

namespace fs = std::filesystem;

Path spelt_out(const Path& path) { return path.empty() ? "." : path; }

Folder list(const Path& path) {
  Folder folder{.path = path};
  std::error_code error;
  for (fs::directory_iterator entry(spelt_out(path), error), end; !error && entry != end; entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (is_junk_file(name)) continue;
    std::error_code broken_link;
    const Form form = entry->is_directory(broken_link) ? Form::Folder : form_of_file(name);
    if (form == Form::Folder && is_output_folder(entry->path())) continue;
    std::string key = loose(stem_of(name));
    folder.items.push_back({.name = std::move(name), .key = std::move(key), .form = form});
  }
  folder.error_number = error.value();
  std::ranges::sort(folder.items, {}, [](const Item& item) { return std::tie(item.key, item.name); });
  return folder;
}

bool is_mostly_images(const Folder& folder) {
  const auto images = std::ranges::count(folder.items, Form::Image, &Item::form);
  const auto others = std::ranges::count(folder.items, Form::Other, &Item::form);
  return images > std::ssize(folder.items) - images - others;
}

const Item* subfolder_named(Folder& folder, const std::string& name) {
  const Item* loosely = nullptr;
  for (const Item& item : folder.with_key(loose(stem_of(name)))) {
    if (item.form != Form::Folder && item.form != Form::Frames) continue;
    if (normalized(item.name) == normalized(name)) return &item;
    if (loosely == nullptr && loose(item.name) == loose(name)) loosely = &item;
  }
  return loosely;
}

}  // namespace

Path folder_above(const Path& path) {
  const Path above = (path / "..").lexically_normal();
  return above.has_filename() ? above : above.parent_path();
}

std::span<Item> Folder::with_key(std::string_view key) {
  return std::ranges::equal_range(items, key, {}, [](const Item& item) { return std::string_view(item.key); });
}

std::span<Item> Folder::with_key_prefix(std::string_view prefix) {
  return std::ranges::equal_range(
      items, prefix, {}, [&](const Item& item) { return std::string_view(item.key).substr(0, prefix.size()); });
}

std::optional<Disk::Identity> Disk::identity_of(const Path& path) {
  struct stat status{};
  if (::stat(spelt_out(path).c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return Identity(status.st_dev, status.st_ino);
}

Folder* Disk::open(const Path& path) {
  const std::optional<Identity> identity = identity_of(path);
  if (!identity) return nullptr;
  const auto [known, is_new] = folders_.try_emplace(*identity);
  if (is_new) known->second = list(path);
  return &known->second;
}

Folder* Disk::below(Folder* start, const Path& relative) {
  Folder* folder = start;
  for (const Path& part : relative) {
    if (folder == nullptr) break;
    if (part.empty() || part == ".") continue;
    const Item* item = subfolder_named(*folder, part.string());
    folder = open(folder->path / (item == nullptr ? part : Path(item->name)));
  }
  return folder;
}

bool Disk::holds_frames(const Path& path) {
  std::error_code error;
  if (fs::exists(path / "image_00001.jpg", error)) return true;  // avoids listing most frame folders
  const std::optional<Identity> identity = identity_of(path);
  if (!identity) return false;
  if (const auto known = folders_.find(*identity); known != folders_.end()) return is_mostly_images(known->second);
  Folder folder = list(path);
  if (is_mostly_images(folder)) return true;
  folders_.emplace(*identity, std::move(folder));
  return false;
}

bool Disk::holds_frames(const Folder& parent, Item& item) {
  if (item.form == Form::Folder && holds_frames(parent.path / item.name)) item.form = Form::Frames;
  return item.form == Form::Frames;
}

}  // namespace candor::classify
