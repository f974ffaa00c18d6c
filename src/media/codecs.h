#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "media/image.h"
#include "media/input_file.h"
#include "media/raw_image.h"

// The codecs of still images. Each library has a folder, with a stub for a build that lacks it.
namespace candor::media {

// The image formats that can be decoded from memory, which are all except TIFF.
enum class StillCodec : std::uint8_t { Jpeg, Png, Bmp, WebP, Netpbm };

// These detect the format from a file's first bytes.
std::optional<StillCodec> still_codec_of(std::string_view head);
bool is_tiff(std::string_view head);

// Reads a whole image file. It first throws Fault if the file does not start as an image does, or is too large.
std::string image_bytes(const InputFile& file);

// Each of these returns "" if this build lacks the library.
std::string jpeg_version();
std::string png_version();
std::string tiff_version();

// Decodes to 1 (grey) or 3 (RGB) channels. EXIF orientation is not applied.
void decode_jpeg(std::string_view bytes, const Place& place, int channels, Image& out);
// Reads only the header, and returns false if that is unreadable.
bool is_grey_jpeg(std::string_view bytes);

RawImage read_png(std::string_view bytes, const Place& place);

// The fast path, which decodes to 1 (grey) or 3 (RGB) channels of 8 bits.
// It returns false for a 16-bit file, or one whose alpha varies.
bool decode_plain_png(std::string_view bytes, const Place& place, int channels, Image& out);

// Writes one channel (grey, or indices into a palette of up to 256) or three, in 8 bits, or 16 for Depth::Words.
// Values must be in range, and are rounded. Throws Fault: feature-missing or write-failed.
void write_png(const Path& path, const RawImage& raster);

// Reads strips or tiles, interleaved or planar. A multi-page file is rejected, unless the other pages are previews.
RawImage read_tiff(const InputFile& file);

// These encode an RGB image. They return "" if this build lacks the library, or if encoding fails.
std::string encode_jpeg(const ImageView& picture);
std::string encode_png(const ImageView& picture);

}  // namespace candor::media
