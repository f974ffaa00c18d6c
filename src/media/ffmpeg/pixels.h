#pragma once

#include <string>

#include "media/faults.h"
#include "media/ffmpeg/library.h"
#include "media/image.h"

namespace candor::media {

// How stored frames are turned for display: transposed first, then flipped.
struct Orientation {
  bool transpose = false;
  bool flip_x = false;
  bool flip_y = false;

  [[nodiscard]] bool is_upright() const { return !transpose && !flip_x && !flip_y; }
};

// From the display matrix, to the nearest quarter turn.
Orientation orientation_of(const AVStream& stream);
void turn(const Picture& rgb, Orientation orientation, Image& out);

// To 1 (grey) or 3 (RGB) channels, by the frame's own range and matrix; BT.601 if it names none.
void convert(const AVFrame& frame, const Place& place, int channels, Image& out);

// Of all that convert() reads.
std::string digest_of(const AVFrame& frame);

}  // namespace candor::media
