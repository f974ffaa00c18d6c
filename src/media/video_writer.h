#pragma once

#include <span>

#include "formats/files.h"
#include "media/frames.h"

namespace candor::media {

// Writes RGB frames of one even size as MPEG-4 video at 25 a second. The extension picks the container.
// Throws Fault: write-failed or feature-missing.
void write_video(const Path& path, std::span<const Picture> frames);

}  // namespace candor::media
