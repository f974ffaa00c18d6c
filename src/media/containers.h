#pragma once

#include "media/input_file.h"

namespace candor::media {

// Detects a truncated video from the lengths in its container, because FFmpeg treats an early end as a normal one, and
// stated frame counts and durations are often wrong. It checks AVI, MP4, MOV, Matroska, WebM, MPEG program and
// transport streams, FLV, ASF, Ogg and GIF; other files pass. Throws Fault: sample-truncated or sample-unreadable.
void require_whole_container(const InputFile& file);

}  // namespace candor::media
