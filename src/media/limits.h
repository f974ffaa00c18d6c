#pragma once

#include <cstdint>
#include <string>

#include "media/faults.h"
#include "media/image.h"

// The limits on pictures and clips, beside those of image.h. Each function throws Fault: limit-exceeded.
namespace candor::media {

constexpr int64_t kMostClipFrames = 2'000'000;

Fault too_large(const Place& place, std::string cause, std::string fix);

// Call before anything of that size is allocated.
void require_picture_size(const Place& place, int64_t width, int64_t height);
void require_picture_bytes(const Place& place, int64_t bytes);
void require_frame_count(const Place& place, int64_t frames);
// By its header, if that is there to read.
void require_png_size(const Place& place, std::string_view png);

}  // namespace candor::media
