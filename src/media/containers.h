#pragma once

#include "media/input_file.h"

namespace candor::media {

// Follows the lengths that a container states for its parts, because FFmpeg takes an early end for a normal one, and
// stated frame counts and durations are too often wrong. Knows AVI, MP4 and MOV, Matroska and WebM, MPEG program and
// transport streams, FLV, ASF, Ogg and GIF; other files pass. Throws Fault: sample-truncated or sample-unreadable.
void require_whole_container(const InputFile& file);

}  // namespace candor::media
