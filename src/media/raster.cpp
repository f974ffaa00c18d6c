#include "media/raster.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "diag/phrases.h"
#include "media/input_file.h"
#include "media/jpeg/jpeg.h"
#include "media/limits.h"
#include "media/png/codec.h"
#include "media/tiff/codec.h"

namespace candor::media {
namespace {

Raster read_jpeg(std::string_view bytes, const Place& place) {
  Image image;
  decode_jpeg(bytes, place, 3, image);
  const Picture picture = image.picture();
  Raster raster{.planes = Planes(3, picture.height, picture.width), .is_lossy = true};
  for (int y = 0; y < picture.height; ++y) {
    raster.planes.set_row(y, [&](int64_t i) { return picture.pixels[(y * picture.row_bytes) + i]; });
  }
  return raster;
}

bool is_tiff(std::string_view head) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view signature) { return head.starts_with(signature); });
}

}  // namespace

Planes planes_for(const Place& place, int64_t channels, int64_t height, int64_t width) {
  constexpr int64_t kMostChannels = 256;
  const auto stated = [&] {
    return fmt::format("its header states {}x{} pixels in {}", width, height, counted(channels, "channel"));
  };
  if (std::min({channels, height, width}) < 1) throw fault_at(Code::SampleUnreadable, place, "has no pixels", stated());
  require_picture_size(place, width, height);
  if (channels > kMostChannels || channels * height * width > 4 * kMostPixels) {
    throw too_large(place, stated(),
                    fmt::format("keep at most {} channels, and {} values in all", kMostChannels, 4 * kMostPixels));
  }
  return {static_cast<int>(channels), static_cast<int>(height), static_cast<int>(width)};
}

Raster read_raster(const Path& file) {
  const InputFile input(file);
  const std::string head = input.head();
  if (is_tiff(head)) return read_tiff(input);
  const bool is_png = head.starts_with("\x89PNG");
  if (!is_png && !head.starts_with("\xFF\xD8\xFF")) throw wrong_content({file}, "a PNG, TIFF or JPEG image", head);
  require_picture_bytes({file}, input.size());
  return (is_png ? read_png : read_jpeg)(input.bytes_at(0, input.size()), {file});
}

}  // namespace candor::media
