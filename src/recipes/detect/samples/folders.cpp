#include "recipes/detect/samples/folders.h"

#include <algorithm>

#include "formats/unicode.h"

namespace candor::detect {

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
