#include "formats/litter.h"

#include <set>
#include <string>

#include "formats/unicode.h"

namespace candor {

bool is_litter(std::string_view name) {
  static const std::set<std::string> known = {
      "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx",     "n_frames",
      "@eadir",    "__pycache__", "lost+found",  "$recycle.bin", "system volume information"};
  if (name.starts_with('.')) return true;
  const std::string lower = folded(name);
  return lower == "icon" ? name.ends_with('\r') : known.contains(lower);  // macOS ends its icon file's name so
}

}  // namespace candor
