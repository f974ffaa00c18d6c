#include "media/orientation.h"

#include <cstring>

namespace candor::media {
namespace {

constexpr std::string_view kExifStart("Exif\0\0", 6);

// Returns 0 for an offset past the end.
size_t unsigned_at(std::string_view bytes, size_t offset, size_t width, bool is_big_endian) {
  size_t value = 0;
  for (size_t i = 0; offset + width <= bytes.size() && i < width; ++i)
    value = value << 8U | static_cast<uint8_t>(bytes[offset + (is_big_endian ? i : width - 1 - i)]);
  return value;
}

// Each of these returns the file's EXIF block, or nothing.
std::string_view exif_in_jpeg(std::string_view file) {
  constexpr size_t kExifMarker = 0xFFE1;
  constexpr size_t kScanMarker = 0xFFDA;
  for (size_t at = 2; at + 4 < file.size(); at += 2 + unsigned_at(file, at + 2, 2, true)) {
    while (unsigned_at(file, at, 2, true) == 0xFFFF && at + 5 < file.size()) ++at;  // padding
    const size_t marker = unsigned_at(file, at, 2, true);
    if (marker < 0xFF00 || marker == kScanMarker) break;
    if (marker == kExifMarker && file.substr(at + 4).starts_with(kExifStart)) return file.substr(at + 4);
  }
  return {};
}

std::string_view exif_in_png(std::string_view file) {
  for (size_t at = 8; at + 8 < file.size(); at += 12 + unsigned_at(file, at, 4, true)) {
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, unsigned_at(file, at, 4, true));
  }
  return {};
}

std::string_view exif_in_webp(std::string_view file) {
  for (size_t at = 12; at + 8 < file.size(); at += 8 + ((unsigned_at(file, at + 4, 4, false) + 1) / 2 * 2)) {
    if (file.substr(at, 4) == "EXIF") return file.substr(at + 8, unsigned_at(file, at + 4, 4, false));
  }
  return {};
}

// Calls `copy(x, y, stored_x, stored_y)` for each pixel of the upright picture.
template <class Copy>
void for_each_turned(int width, int height, Orientation orientation, const Copy& copy) {
  for (int y = 0; y < height; ++y) {
    const int down = orientation.flip_y ? height - 1 - y : y;
    for (int x = 0; x < width; ++x) {
      const int across = orientation.flip_x ? width - 1 - x : x;
      orientation.transpose ? copy(x, y, down, across) : copy(x, y, across, down);
    }
  }
}

}  // namespace

Orientation Orientation::of_tag(int tag) {
  return {.transpose = tag >= 5 && tag <= 8,
          .flip_x = tag == 2 || tag == 3 || tag == 6 || tag == 7,
          .flip_y = tag == 3 || tag == 4 || tag == 7 || tag == 8};
}

int exif_orientation(std::string_view file) {
  constexpr size_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  std::string_view exif = file.starts_with("\xFF\xD8")  ? exif_in_jpeg(file)
                          : file.starts_with("\x89PNG") ? exif_in_png(file)
                          : file.starts_with("RIFF")    ? exif_in_webp(file)
                                                        : "";
  if (exif.starts_with(kExifStart)) exif.remove_prefix(kExifStart.size());
  const auto read = [&](size_t offset, size_t width) {
    return unsigned_at(exif, offset, width, exif.starts_with("MM"));
  };
  const size_t directory = read(4, 4);
  for (size_t entry = 0; entry < read(directory, 2); ++entry) {
    const size_t start = directory + 2 + (entry * kEntryBytes);
    const size_t value = read(start + 8, read(start + 2, 2) == 4 ? 4 : 2);  // some writers use LONG in place of SHORT
    if (read(start, 2) == kOrientationTag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

void turn(const ImageView& picture, Orientation orientation, Image& out) {
  const int width = orientation.transpose ? picture.height : picture.width;
  const int height = orientation.transpose ? picture.width : picture.height;
  const int channels = picture.channels;
  out.reshape(width, height, channels);
  for_each_turned(width, height, orientation, [&](int x, int y, int stored_x, int stored_y) {
    const uint8_t* from = picture.pixels + (stored_y * picture.row_bytes) + (stored_x * channels);
    uint8_t* to = out.row(y) + (x * channels);
    channels == 3 ? std::memcpy(to, from, 3) : std::memcpy(to, from, channels);  // a fixed size is inlined
  });
}

FloatImage turned(const FloatImage& planes, Orientation orientation) {
  FloatImage out(planes.channels, orientation.transpose ? planes.width : planes.height,
                 orientation.transpose ? planes.height : planes.width);
  for (int channel = 0; channel < planes.channels; ++channel) {
    for_each_turned(out.width, out.height, orientation, [&](int x, int y, int stored_x, int stored_y) {
      out.row(channel, y)[x] = planes.row(channel, stored_y)[stored_x];
    });
  }
  return out;
}

}  // namespace candor::media
