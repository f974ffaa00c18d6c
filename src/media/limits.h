#pragma once

#include <cstdint>
#include <string>

#include "media/faults.h"
#include "media/image.h"

// Size limits for images and clips, with the constants of image.h. Each check throws Fault: limit-exceeded.
namespace candor::media {

constexpr int64_t kMostClipFrames = 2'000'000;

Fault too_large(const Place& place, std::string cause, std::string fix);

// Call these before allocating anything of that size.
void require_picture_size(const Place& place, int64_t width, int64_t height);
void require_picture_bytes(const Place& place, int64_t bytes);
void require_frame_count(const Place& place, int64_t frames);

}  // namespace candor::media
