#include "data/readers/clips/locator.h"

#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <utility>

#include "formats/unicode.h"

namespace candor::classify {
namespace {

constexpr int kLevelsBelow = 3;
constexpr size_t kMostFoldersTried = 400;

constexpr std::array kSplits = {Split::Train, Split::Validation, Split::Test};

void append_new(std::vector<Folder*>& folders, const std::vector<Folder*>& more) {
  for (Folder* folder : more) {
    if (folder != nullptr && std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
  }
}

void add_with_stem(Folder& folder, std::string_view stem, Match match, std::vector<Item*>& items) {
  const auto spelling = match == Match::Loose ? folded : normalized;
  for (Item& item : folder.with_key(loose(stem))) {
    if (item.claim >= match && spelling(stem_of(item.name)) == spelling(stem)) items.push_back(&item);
  }
}

// Adds the files that are named `youtube_id` followed by any time span.
void add_with_span(Folder& folder, std::string_view youtube_id, std::vector<Item*>& items) {
  for (Item& item : folder.with_key_prefix(loose(youtube_id) + "_")) {
    if (item.claim >= Match::Loose && youtube_id_in(stem_of(item.name)) == youtube_id) items.push_back(&item);
  }
}

// If an item has the listed file name, drops the others of its form, which are other clips. Returns whether one has.
bool drop_namesakes(std::vector<Item*>& items, std::string_view file_name) {
  for (const auto spelling : {+[](std::string_view name) { return std::string(name); }, normalized, folded}) {
    const auto is_named = [&](const Item* item) { return spelling(item->name) == spelling(file_name); };
    const auto named = std::ranges::find_if(items, is_named);
    if (named == items.end()) continue;
    std::erase_if(items,
                  [&, form = (*named)->form](const Item* item) { return item->form == form && !is_named(item); });
    return true;
  }
  return false;
}

}  // namespace

Locator::Locator(Disk& disk, const std::optional<Path>& root, std::optional<Path> list_folder)
    : disk_(disk), root_(root ? disk.open(*root) : nullptr), list_folder_(std::move(list_folder)) {}

std::vector<Folder*> Locator::under_root(const Path& relative, std::span<const Split> splits) {
  std::vector<Folder*> folders;
  append_new(folders, {disk_.below(root_, relative)});
  for (const Split split : splits) {
    for (const std::string_view name : spellings_of(split)) append_new(folders, {disk_.below(root_, name / relative)});
  }
  return folders;
}

const Locator::Places& Locator::places_of(const Entry& entry) {
  const auto [known, is_new] = places_.try_emplace({entry.split, std::string(entry.folder()), entry.label_name});
  Places& places = known->second;
  if (!is_new) return places;

  std::vector<Split> splits = {entry.split};
  if (entry.split == Split::Validation) splits.push_back(Split::Test);  // as UCF101 and HMDB51 call it
  if (entry.split == Split::Unassigned) splits.assign(kSplits.begin(), kSplits.end());
  const Path listed = entry.folder();
  const Path own = listed.empty() ? Path(entry.label_name).relative_path() : listed;
  places.likely = own.is_absolute() ? std::vector<Folder*>() : under_root(own, splits);
  const size_t own_count = places.likely.size();
  if (listed.empty()) append_new(places.likely, under_root("", splits));
  if (list_folder_ && (!listed.empty() || root_ == nullptr)) {
    for (const Path& start : {Path(), *list_folder_}) {
      Folder* folder = disk_.open(start / listed);
      append_new(places.likely,
                 {folder == nullptr && listed.is_relative() ? disk_.below(disk_.open(start), listed) : folder});
    }
  }
  if (own_count > 0 || (!listed.empty() && !places.likely.empty())) places.own = places.likely.front();

  for (const Path& relative : {own.relative_path(), Path(entry.label_name).relative_path(), Path()}) {
    append_new(places.unlikely, under_root(relative, kSplits));
  }
  return places;
}

std::vector<Item*> Locator::items_in(Folder& folder, const Entry& entry, Match match) {
  const std::string_view file_name = entry.file_name();
  const std::string_view stem = stem_of(file_name);
  std::vector<Item*> items;
  add_with_stem(folder, stem, match, items);
  if (stem != file_name) add_with_stem(folder, file_name, match, items);  // x.avi.hdf5
  const bool is_spelt_out = drop_namesakes(items, file_name);
  if (match == Match::Exact && stem != file_name && !is_spelt_out) return {};

  if (match != Match::Exact && items.empty() && !entry.alias.empty()) add_with_stem(folder, entry.alias, match, items);
  if (match == Match::Loose && items.empty() && entry.alias == stem) add_with_span(folder, stem, items);
  // A clip may have the same name as its class, and the class's folder must not be taken for it.
  std::erase_if(items, [&](Item* item) {
    return item->form == Form::Folder && item->key == loose(entry.label_name) && !disk_.holds_frames(folder, *item);
  });
  return items;
}

Location Locator::find(const Entry& entry, Match match) {
  const Places& places = places_of(entry);
  for (Folder* folder : places.likely) {
    if (auto items = items_in(*folder, entry, match); !items.empty()) return {folder, std::move(items)};
  }
  if (match != Match::Loose) return {};
  for (Folder* folder : places.unlikely) {
    if (auto items = items_in(*folder, entry, match); !items.empty()) return {folder, std::move(items), true};
  }
  return {};
}

std::vector<Location> Locator::locate(const std::deque<Entry>& entries) {
  std::vector<Location> locations(entries.size());
  for (const Match match : {Match::Exact, Match::OtherExtension, Match::Loose}) {
    for (size_t i = 0; i < entries.size(); ++i) {
      if (locations[i].folder != nullptr) continue;
      locations[i] = find(entries[i], match);
      for (Item* item : locations[i].items) item->claim = match;
    }
  }
  return locations;
}

std::optional<BetterRoot> search_for_root(const Path& start, std::span<const Entry* const> sample) {
  Disk disk;
  std::optional<BetterRoot> best;
  int64_t most_found = 0;
  std::set<const Folder*> tried;
  // Each folder, with the levels that are left to search below it.
  std::deque<std::pair<Path, int>> queue = {
      {start, kLevelsBelow}, {folder_above(start), 1}, {folder_above(folder_above(start)), 0}};
  for (; !queue.empty() && tried.size() < kMostFoldersTried; queue.pop_front()) {
    const auto [path, levels] = queue.front();
    const Folder* folder = disk.open(path);
    if (folder == nullptr || !tried.insert(folder).second) continue;
    Locator locator(disk, path, std::nullopt);
    const int64_t found = std::ranges::count_if(sample, [&](const Entry* entry) { return locator.can_find(*entry); });
    if (found > most_found) {
      most_found = found;
      best = {path, found == std::ssize(sample)};
      if (best->has_all) break;
    }
    for (const Item& item : folder->items) {
      if (levels == 0 || queue.size() > kMostFoldersTried) break;
      if (item.form == Form::Folder) queue.emplace_back((path / item.name).lexically_normal(), levels - 1);
    }
  }
  return best;
}

}  // namespace candor::classify
