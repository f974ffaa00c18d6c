#include "recipes/detect/samples/folders.h"

#include <algorithm>

#include "formats/litter.h"
#include "formats/unicode.h"

namespace candor::detect {

std::vector<Path> entries_in(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!is_litter(entry.path().filename().string())) entries.push_back(entry.path());
  }
  if (error) throw_unreadable(folder, error.value());
  std::ranges::sort(entries);
  return entries;
}

std::optional<Path> find_in(const Path& folder, const Path& relative) {
  Path found = folder;
  for (const Path& part : relative) {
    std::error_code ignored;
    if (std::filesystem::exists(found / part, ignored)) {
      found /= part;
      continue;
    }
    if (!is_folder(found)) return std::nullopt;
    const std::vector<Path> entries = entries_in(found);
    const auto match = std::ranges::find(entries, folded(part.string()),
                                         [](const Path& entry) { return folded(entry.filename().string()); });
    if (match == entries.end()) return std::nullopt;
    found = *match;
  }
  return found;
}

}  // namespace candor::detect
