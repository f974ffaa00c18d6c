#include "formats/image_names.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace candor {

bool is_image_extension(std::string_view extension) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".jpg", ".png", ".jpeg", ".tif", ".tiff", ".jfif", ".jpe", ".bmp", ".webp", ".pgm", ".ppm", ".pbm", ".pnm"});
  return std::ranges::any_of(kExtensions, [&](std::string_view known) {
    return std::ranges::equal(known, extension, {}, {}, [](unsigned char letter) { return std::tolower(letter); });
  });
}

bool is_image_name(const Path& file) { return is_image_extension(file.extension().native()); }

}  // namespace candor
