#include "formats/junk_files.h"

#include <algorithm>
#include <set>
#include <string>

#include "formats/unicode.h"

namespace candor {

bool is_junk_file(std::string_view name) {
  static const std::set<std::string> known = {
      "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx",     "n_frames",
      "@eadir",    "__pycache__", "lost+found",  "$recycle.bin", "system volume information"};
  if (name.starts_with('.')) return true;
  const std::string lower = folded(name);
  return lower == "icon" ? name.ends_with('\r') : known.contains(lower);  // macOS names its icon file "Icon\r"
}

bool is_output_folder(const Path& folder) {
  std::error_code ignored;
  const auto is_marked = [&](const Path& path) {
    return std::filesystem::exists(path / kOutputMarker, ignored) ||
           std::filesystem::exists(path / "checkpoints" / ".lock", ignored);
  };
  if (is_marked(folder)) return true;
  if (folder.filename() != "runs") return false;
  const std::filesystem::directory_iterator entries(folder, ignored);
  return entries != std::filesystem::directory_iterator() && std::ranges::all_of(entries, is_marked);
}

std::vector<Path> entries_in(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder.empty() ? "." : folder, error)) {
    const Path name = entry.path().filename();
    std::error_code broken_link;
    if (is_junk_file(name.native()) || (entry.is_directory(broken_link) && is_output_folder(entry))) continue;
    entries.push_back(folder / name);
  }
  if (error) throw_unreadable(folder, error.value());
  std::ranges::sort(entries);
  return entries;
}

}  // namespace candor
