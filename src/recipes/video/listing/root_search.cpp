#include "recipes/video/listing/root_search.h"

#include <algorithm>
#include <deque>
#include <set>

#include "recipes/video/listing/locator.h"

namespace candor::video {
namespace {

constexpr int kLevelsBelow = 3;
constexpr size_t kMostFoldersTried = 400;

Path parent_of(const Path& path) {
  const Path parent = (path / "..").lexically_normal();
  return parent.has_filename() ? parent : parent.parent_path();
}

}  // namespace

std::optional<BetterRoot> search_for_root(const Path& start, std::span<const Entry* const> sample) {
  Disk disk;
  std::optional<BetterRoot> best;
  int64_t most_found = 0;
  std::set<const Folder*> tried;
  // Each folder, with the levels that are left to search below it.
  std::deque<std::pair<Path, int>> queue = {
      {start, kLevelsBelow}, {parent_of(start), 1}, {parent_of(parent_of(start)), 0}};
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

}  // namespace candor::video
