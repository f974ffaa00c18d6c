#include "media/decoded_image.h"

#include <algorithm>
#include <cmath>

#include "media/codecs.h"
#include "media/colours.h"
#include "media/input_file.h"
#include "media/levels.h"
#include "media/opencv.h"
#include "media/orientation.h"
#include "media/raw_image.h"

namespace candor::media {
namespace {

constexpr size_t kPngColourType = 25;  // its byte offset in the file

// Whose conversion to 8 bits is reproduced: an image viewer's or OpenCV's.
enum class Reading : std::uint8_t { Viewer, OpenCv };

// Cameras use 8, 10, 12, 14 or 16 bits, so the range is rounded up to one of those.
Range viewers_range(const Levels& levels, Depth depth) {
  const auto [least, most] = without_outliers(levels);
  Range range = range_around(least, most, depth);
  if (depth != Depth::Words || range[0] < 0 || range[1] > 65535) return range;
  for (const float white : {255.0F, 1023.0F, 4095.0F, 16383.0F}) {
    if (range[1] <= white) return {0, white};
  }
  return {0, 65535};
}

void scale_as_viewer(RawImage& raster) {
  const Levels levels = levels_of(raster.planes, raster.no_data);
  const auto [black, white] = viewers_range(levels, raster.depth);
  for (float& value : raster.planes.values)
    value = value == levels.no_data ? 0 : (value - black) / (white - black) * 255;
}

// Converts CHW floats to HWC bytes, with rounding and saturation. NaN becomes black.
void interleave(const FloatImage& planes, Image& out) {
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

DecodedImage from_raster(RawImage raster, int channels, Reading reading) {
  DecodedImage photo;
  look_up_palette(raster);
  const Alpha alpha = reading == Reading::Viewer ? alpha_use(raster) : Alpha::None;
  remove_alpha(raster, alpha == Alpha::Transparency);
  FloatImage& planes = raster.planes;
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

// The fast path: most files need only their codec's own conversion, which is several times as fast as a RawImage.
bool decode_directly(std::string_view bytes, const Place& place, int channels, Image& out) {
  const std::optional<StillCodec> codec = still_codec_of(bytes);
  if (codec == StillCodec::Jpeg) decode_jpeg(bytes, place, channels, out);
  return codec == StillCodec::Jpeg || (codec == StillCodec::Png && decode_plain_png(bytes, place, channels, out));
}

DecodedImage decode_as(Reading reading, std::string_view bytes, const Place& place, int channels) {
  DecodedImage photo;
  if (!decode_directly(bytes, place, channels, photo.image))
    return from_raster(decode_raster(bytes, place), channels, reading);
  const Orientation orientation = Orientation::of_tag(exif_orientation(bytes));
  if (orientation.is_upright()) return photo;
  photo.was_turned = orientation.transpose;
  photo.was_corrected = still_codec_of(bytes) != StillCodec::Jpeg;
  const Image stored = std::move(photo.image);
  photo.image = {};
  turn(stored.view(), orientation, photo.image);
  return photo;
}

DecodedImage read_as(Reading reading, const Path& file, int channels) {
  const InputFile input(file);
  return is_tiff(input.head()) ? from_raster(read_raw_image(file), channels, reading)
                               : decode_as(reading, image_bytes(input), {file}, channels);
}

}  // namespace

DecodedImage read_image_file(const Path& file, int channels) { return read_as(Reading::Viewer, file, channels); }

DecodedImage decode_image_file(std::string_view bytes, const Place& place, int channels) {
  return decode_as(Reading::Viewer, bytes, place, channels);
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
  RawImage raster = decode_raster(bytes, place, /*turns=*/false);
  if (raster.depth != Depth::Bytes) {
    throw fault_at(Code::SampleUnreadable, place, "has more than 8 bits a sample, which Caffe refuses", "",
                   "store it with 8 bits, or set force_color or force_gray in transform_param");
  }
  look_up_palette(raster);
  FloatImage& planes = raster.planes;
  if (planes.channels == 2) {
    // OpenCV has no grey-and-alpha layout, and it ignores a transparent grey level (tRNS).
    const bool keeps_alpha = bytes[kPngColourType] != 0;
    FloatImage repeated(keeps_alpha ? 4 : 1, planes.height, planes.width);
    for (int channel = 0; channel < repeated.channels; ++channel)
      std::ranges::copy(planes.plane(channel / 3), repeated.plane(channel).begin());
    planes = std::move(repeated);
  }
  interleave(planes, image);
  return image;
}

}  // namespace candor::media
