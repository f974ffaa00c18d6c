#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "media/faults.h"
#include "media/input_file.h"

namespace candor::media {

// The formats of single images that are decoded from memory, which are all but TIFF.
enum class StillCodec : std::uint8_t { Jpeg, Png, Bmp, WebP, Netpbm };

// By the file's first bytes.
std::optional<StillCodec> still_codec_of(std::string_view head);

// The whole file. Throws Fault, before it reads more than the start, if that is no image's or the file is too large.
std::string image_bytes(const InputFile& file);

Fault not_an_image(const Place& place, std::string_view head);

}  // namespace candor::media
