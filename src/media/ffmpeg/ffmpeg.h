#pragma once

#include <span>
#include <string>
#include <string_view>

#include "media/faults.h"
#include "media/frames.h"
#include "media/image.h"

// What the rest of the layer gets from FFmpeg, besides write_video().
namespace candor::media {

std::string ffmpeg_version();

ClipFacts inspect_video(const Path& path);
void read_video_frames(const Path& path, const ClipFacts& facts, std::span<const int64_t> frames,
                       const FrameVisitor& visit);

// Decodes to 1 (grey) or 3 (RGB) channels. Alpha is dropped.
void decode_png(std::string_view bytes, const Place& place, int channels, Image& out);

}  // namespace candor::media
