#include "formats/paths.h"

#include "formats/unicode.h"

namespace candor {

std::string folded_extension(const Path& file) { return folded(file.extension().native()); }

std::string folded_name(const Path& path) { return folded(path.filename().native()); }

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

}  // namespace candor
