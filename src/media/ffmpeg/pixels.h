#pragma once

#include <string>

#include "media/faults.h"
#include "media/ffmpeg/library.h"
#include "media/image.h"
#include "media/orientation.h"

namespace candor::media {

// From the display matrix, to the nearest quarter turn.
Orientation orientation_of(const AVStream& stream);

// Converts a whole frame into `out`, which must have its size already. Returns false on failure.
bool scale(SwsContext* scaler, const AVFrame& frame, Image& out);

// To 1 (grey) or 3 (RGB) channels, by the frame's own range and matrix; BT.601 if it names none.
void convert(const AVFrame& frame, const Place& place, int channels, Image& out);

// Whether it is in PQ or HLG, which convert() maps to SDR. libswscale does that since FFmpeg 8.
bool is_hdr(const AVFrame& frame);

// Of all that convert() reads.
std::string digest_of(const AVFrame& frame);

}  // namespace candor::media
