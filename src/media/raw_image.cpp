#include "media/raw_image.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "diag/phrases.h"
#include "media/codecs.h"
#include "media/ffmpeg/ffmpeg.h"
#include "media/input_file.h"
#include "media/limits.h"
#include "media/orientation.h"

namespace candor::media {
namespace {

RawImage read_jpeg(std::string_view bytes, const Place& place) {
  Image image;
  decode_jpeg(bytes, place, 3, image);
  const ImageView picture = image.view();
  RawImage raster{.planes = FloatImage(3, picture.height, picture.width), .is_lossy = true};
  for (int y = 0; y < picture.height; ++y) {
    raster.planes.set_row(y, [&](int64_t i) { return picture.pixels[(y * picture.row_bytes) + i]; });
  }
  return raster;
}

Fault not_an_image(const Place& place, std::string_view head) {
  if (is_tiff(head))
    return fault_at(Code::SampleUnreadable, place, "is a TIFF, which is read only as a file of its own", "",
                    "store it as PNG");
  return wrong_content(place, fmt::format("a {} image", kImageFormats), head);
}

}  // namespace

std::optional<StillCodec> still_codec_of(std::string_view head) {
  if (head.starts_with("\xFF\xD8\xFF")) return StillCodec::Jpeg;
  if (head.starts_with("\x89PNG")) return StillCodec::Png;
  if (head.size() < 10) return std::nullopt;
  if (head.starts_with("BM") && head.substr(0, 18).find('\0') != std::string_view::npos) return StillCodec::Bmp;
  if (head.starts_with("RIFF") && head.substr(8).starts_with("WEBP")) return StillCodec::WebP;
  const bool is_netpbm =
      head[0] == 'P' && head[1] >= '1' && head[1] <= '6' && std::isspace(static_cast<unsigned char>(head[2])) != 0;
  return is_netpbm ? std::optional(StillCodec::Netpbm) : std::nullopt;
}

bool is_tiff(std::string_view head) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view signature) { return head.starts_with(signature); });
}

std::string image_bytes(const InputFile& file) {
  if (const std::string head = file.head(); !still_codec_of(head)) throw not_an_image({file.path()}, head);
  require_picture_bytes({file.path()}, file.size());
  return file.bytes_at(0, file.size());
}

FloatImage planes_for(const Place& place, int64_t channels, int64_t height, int64_t width) {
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

void turn(RawImage& raster, int orientation) {
  if (Orientation::of_tag(orientation).is_upright()) return;
  raster.planes = turned(raster.planes, Orientation::of_tag(orientation));
  raster.orientation = orientation;
}

RawImage decode_raster(std::string_view bytes, const Place& place, bool turns) {
  const std::optional<StillCodec> codec = still_codec_of(bytes);
  if (!codec) throw not_an_image(place, bytes.substr(0, 1024));
  RawImage raster = codec == StillCodec::Jpeg  ? read_jpeg(bytes, place)
                    : codec == StillCodec::Png ? read_png(bytes, place)
                                               : decode_with_ffmpeg(bytes, *codec, place);
  if (turns) turn(raster, exif_orientation(bytes));
  return raster;
}

RawImage read_raw_image(const Path& file) {
  const InputFile input(file);
  return is_tiff(input.head()) ? read_tiff(input) : decode_raster(image_bytes(input), {file});
}

}  // namespace candor::media
