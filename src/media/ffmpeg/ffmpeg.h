#pragma once

#include <span>
#include <string>
#include <string_view>

#include "media/faults.h"
#include "media/frames.h"
#include "media/image.h"
#include "media/raster.h"
#include "media/still_codec.h"

// What the rest of the layer gets from FFmpeg, besides write_video().
namespace candor::media {

std::string ffmpeg_version();

ClipFacts inspect_video(const Path& path);
void read_video_frames(const Path& path, const ClipFacts& facts, std::span<const int64_t> frames,
                       const FrameVisitor& visit);

// Of BMP, WebP or Netpbm, as it is stored.
Raster decode_with_ffmpeg(std::string_view bytes, StillCodec codec, const Place& place);

}  // namespace candor::media
