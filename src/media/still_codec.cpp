#include "media/still_codec.h"

#include <fmt/format.h>

#include <cctype>

#include "media/limits.h"
#include "media/raster.h"

namespace candor::media {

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

std::string image_bytes(const InputFile& file) {
  if (const std::string head = file.head(); !still_codec_of(head)) throw not_an_image({file.path()}, head);
  require_picture_bytes({file.path()}, file.size());
  return file.bytes_at(0, file.size());
}

Fault not_an_image(const Place& place, std::string_view head) {
  if (is_tiff(head))
    return fault_at(Code::SampleUnreadable, place, "is a TIFF, which is read only as a file of its own", "",
                    "store it as PNG");
  return wrong_content(place, fmt::format("a {} image", kImageFormats), head);
}

}  // namespace candor::media
