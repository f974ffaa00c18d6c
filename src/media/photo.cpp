#include "media/photo.h"

#include <algorithm>
#include <cstring>

#include "media/input_file.h"
#include "media/limits.h"
#include "media/stills.h"

namespace candor::media {
namespace {

// 0 beyond the end.
uint32_t unsigned_at(std::string_view bytes, size_t offset, size_t width, bool is_big_endian) {
  uint32_t value = 0;
  for (size_t i = 0; offset + width <= bytes.size() && i < width; ++i)
    value = value << 8U | static_cast<uint8_t>(bytes[offset + (is_big_endian ? i : width - 1 - i)]);
  return value;
}

// What follows the length of a JPEG's first segment with that marker and that start; else nothing.
std::string_view jpeg_segment(std::string_view jpeg, uint32_t marker, std::string_view start = {}) {
  constexpr uint32_t kScanMarker = 0xFFDA;
  if (!jpeg.starts_with("\xFF\xD8")) return {};
  for (size_t at = 2; at + 4 < jpeg.size(); at += 2 + unsigned_at(jpeg, at + 2, 2, true)) {
    const uint32_t found = unsigned_at(jpeg, at, 2, true);
    if (found < 0xFF00 || found == kScanMarker) break;
    if (found == marker && jpeg.substr(at + 4).starts_with(start)) return jpeg.substr(at + 4 + start.size());
  }
  return {};
}

// From 1 to 8, as the EXIF block of a JPEG has it; else 1.
uint32_t orientation_of(std::string_view jpeg) {
  using namespace std::string_view_literals;
  constexpr uint32_t kExifMarker = 0xFFE1;
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  const std::string_view tiff = jpeg_segment(jpeg, kExifMarker, "Exif\0\0"sv);
  const auto read = [&](size_t offset, size_t width) {
    return unsigned_at(tiff, offset, width, tiff.starts_with("MM"));
  };
  const size_t directory = read(4, 4);
  for (size_t entry = 0; entry < read(directory, 2); ++entry) {
    const size_t start = directory + 2 + (entry * kEntryBytes);
    if (read(start, 2) == kOrientationTag && read(start + 8, 2) <= 8) return std::max(read(start + 8, 2), 1U);
  }
  return 1;
}

Image upright(const Picture& stored, uint32_t orientation) {
  const bool swaps = orientation >= 5;
  const bool reverses_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool reverses_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image;
  image.reshape(swaps ? stored.height : stored.width, swaps ? stored.width : stored.height, stored.channels);
  for (int y = 0; y < stored.height; ++y) {
    const int row = reverses_y ? stored.height - 1 - y : y;
    for (int x = 0; x < stored.width; ++x) {
      const int column = reverses_x ? stored.width - 1 - x : x;
      std::memcpy(image.row(swaps ? column : row) + ((swaps ? row : column) * stored.channels),
                  stored.pixels + (y * stored.row_bytes) + (x * stored.channels), stored.channels);
    }
  }
  return image;
}

}  // namespace

Photo decode_photo(std::string_view bytes, const Place& place, int channels) {
  Photo photo;
  decode_image(bytes, place, channels, photo.image);
  const uint32_t orientation = orientation_of(bytes);
  if (orientation == 1) return photo;
  return {upright(photo.image.picture(), orientation), orientation >= 5};
}

bool is_grey_photo(std::string_view bytes) {
  constexpr size_t kPngColourType = 25;
  if (bytes.starts_with("\x89PNG")) return (unsigned_at(bytes, kPngColourType, 1, true) & 2U) == 0;
  const auto has_one_component = [&](uint32_t frame_marker) {
    return unsigned_at(jpeg_segment(bytes, frame_marker), 5, 1, true) == 1;
  };
  return has_one_component(0xFFC0) || has_one_component(0xFFC1) || has_one_component(0xFFC2);
}

Photo read_photo(const Path& file, int channels) {
  const InputFile input(file);
  require_picture_bytes({file}, input.size());
  return decode_photo(input.bytes_at(0, input.size()), {file}, channels);
}

}  // namespace candor::media
