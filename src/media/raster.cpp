#include "media/raster.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "diag/phrases.h"
#include "media/ffmpeg/ffmpeg.h"
#include "media/input_file.h"
#include "media/jpeg/jpeg.h"
#include "media/limits.h"
#include "media/orientation.h"
#include "media/png/codec.h"
#include "media/still_codec.h"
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

}  // namespace

bool is_tiff(std::string_view head) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view signature) { return head.starts_with(signature); });
}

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

void turn(Raster& raster, int orientation) {
  if (Orientation::of_tag(orientation).is_upright()) return;
  raster.planes = turned(raster.planes, Orientation::of_tag(orientation));
  raster.orientation = orientation;
}

Raster decode_raster(std::string_view bytes, const Place& place, bool turns) {
  const std::optional<StillCodec> codec = still_codec_of(bytes);
  if (!codec) throw not_an_image(place, bytes.substr(0, 1024));
  Raster raster = codec == StillCodec::Jpeg  ? read_jpeg(bytes, place)
                  : codec == StillCodec::Png ? read_png(bytes, place)
                                             : decode_with_ffmpeg(bytes, *codec, place);
  if (turns) turn(raster, exif_orientation(bytes));
  return raster;
}

Raster read_raster(const Path& file) {
  const InputFile input(file);
  return is_tiff(input.head()) ? read_tiff(input) : decode_raster(image_bytes(input), {file});
}

}  // namespace candor::media
