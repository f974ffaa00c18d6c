#include "media/photo.h"

#include <algorithm>
#include <cmath>

#include "media/colours.h"
#include "media/input_file.h"
#include "media/jpeg/jpeg.h"
#include "media/levels.h"
#include "media/opencv.h"
#include "media/orientation.h"
#include "media/png/codec.h"
#include "media/raster.h"
#include "media/still_codec.h"

namespace candor::media {
namespace {

constexpr size_t kPngColourType = 25;  // its place in the file

// The two ways in which a file becomes 8 bits.
enum class Reading : std::uint8_t { Viewer, OpenCv };

// Cameras fill 8, 10, 12, 14 or 16 bits.
Range viewers_range(const Levels& levels, Depth depth) {
  const auto [least, most] = without_outliers(levels);
  Range range = range_around(least, most, depth);
  if (depth != Depth::Words || range[0] < 0 || range[1] > 65535) return range;
  for (const float white : {255.0F, 1023.0F, 4095.0F, 16383.0F}) {
    if (range[1] <= white) return {0, white};
  }
  return {0, 65535};
}

void scale_as_viewer(Raster& raster) {
  const Levels levels = levels_of(raster.planes, raster.no_data);
  const auto [black, white] = viewers_range(levels, raster.depth);
  for (float& value : raster.planes.values)
    value = value == levels.no_data ? 0 : (value - black) / (white - black) * 255;
}

// Rounds, and saturates. NaN becomes black.
void interleave(const Planes& planes, Image& out) {
  out.reshape(planes.width, planes.height, planes.channels);
  for (int y = 0; y < planes.height; ++y) {
    for (int channel = 0; channel < planes.channels; ++channel) {
      const float* in = planes.row(channel, y);
      uint8_t* to = out.row(y) + channel;
      for (int64_t x = 0; x < planes.width; ++x)
        to[x * planes.channels] = static_cast<uint8_t>(in[x] > 0 ? std::nearbyint(std::min(in[x], 255.0F)) : 0);
    }
  }
}

Photo from_raster(Raster raster, int channels, Reading reading) {
  Photo photo;
  look_up_palette(raster);
  const Alpha alpha = reading == Reading::Viewer ? alpha_use(raster) : Alpha::None;
  remove_alpha(raster, alpha == Alpha::Transparency);
  Planes& planes = raster.planes;
  const int kept = planes.channels >= 3 ? 3 : 1;
  photo.bands_left_out = planes.channels - kept + (alpha == Alpha::Band ? 1 : 0);
  photo.was_turned = Orientation::of_tag(raster.orientation).transpose;
  photo.was_corrected = alpha == Alpha::Transparency || raster.depth != Depth::Bytes || raster.orientation != 1;
  planes.channels = kept;
  planes.values.resize(kept * planes.area());
  if (raster.depth != Depth::Bytes && reading == Reading::Viewer) {
    scale_as_viewer(raster);
  } else if (raster.depth == Depth::Words) {
    for (float& value : planes.values) value = std::floor(value / 256);
  }
  interleave(with_channels(std::move(planes), channels), photo.image);
  return photo;
}

// Most files need no more than their codec's own conversion, which is several times as fast as the way through a
// raster.
bool decode_directly(std::string_view bytes, const Place& place, int channels, Image& out) {
  const std::optional<StillCodec> codec = still_codec_of(bytes);
  if (codec == StillCodec::Jpeg) decode_jpeg(bytes, place, channels, out);
  return codec == StillCodec::Jpeg || (codec == StillCodec::Png && decode_plain_png(bytes, place, channels, out));
}

Photo decode_as(Reading reading, std::string_view bytes, const Place& place, int channels) {
  Photo photo;
  if (!decode_directly(bytes, place, channels, photo.image))
    return from_raster(decode_raster(bytes, place), channels, reading);
  const Orientation orientation = Orientation::of_tag(exif_orientation(bytes));
  if (orientation.is_upright()) return photo;
  photo.was_turned = orientation.transpose;
  photo.was_corrected = still_codec_of(bytes) != StillCodec::Jpeg;
  const Image stored = std::move(photo.image);
  photo.image = {};
  turn(stored.picture(), orientation, photo.image);
  return photo;
}

Photo read_as(Reading reading, const Path& file, int channels) {
  const InputFile input(file);
  return is_tiff(input.head()) ? from_raster(read_raster(file), channels, reading)
                               : decode_as(reading, image_bytes(input), {file}, channels);
}

}  // namespace

Photo read_photo(const Path& file, int channels) { return read_as(Reading::Viewer, file, channels); }

Photo decode_photo(std::string_view bytes, const Place& place, int channels) {
  return decode_as(Reading::Viewer, bytes, place, channels);
}

bool is_grey_photo(std::string_view bytes) {
  if (still_codec_of(bytes) == StillCodec::Png)
    return bytes.size() > kPngColourType && (bytes[kPngColourType] & 2) == 0;
  return is_grey_jpeg(bytes);
}

Image opencv_read(const Path& file, int channels) { return read_as(Reading::OpenCv, file, channels).image; }

Image opencv_decode(std::string_view bytes, const Place& place, int channels) {
  return decode_as(Reading::OpenCv, bytes, place, channels).image;
}

Image opencv_decode_unchanged(std::string_view bytes, const Place& place) {
  Image image;
  if (still_codec_of(bytes) == StillCodec::Jpeg) {
    decode_jpeg(bytes, place, is_grey_jpeg(bytes) ? 1 : 3, image);
    return image;
  }
  Raster raster = decode_raster(bytes, place, /*turns=*/false);
  if (raster.depth != Depth::Bytes) {
    throw fault_at(Code::SampleUnreadable, place, "has more than 8 bits a sample, which Caffe refuses", "",
                   "store it with 8 bits, or set force_color or force_gray in transform_param");
  }
  look_up_palette(raster);
  Planes& planes = raster.planes;
  if (planes.channels == 2) {
    // OpenCV has no grey with alpha. It ignores a grey level that stands for transparency.
    const bool keeps_alpha = bytes[kPngColourType] != 0;
    Planes repeated(keeps_alpha ? 4 : 1, planes.height, planes.width);
    for (int channel = 0; channel < repeated.channels; ++channel)
      std::ranges::copy(planes.plane(channel / 3), repeated.plane(channel).begin());
    planes = std::move(repeated);
  }
  interleave(planes, image);
  return image;
}

}  // namespace candor::media
