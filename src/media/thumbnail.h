#pragma once

#include <span>

#include "formats/exhibits.h"
#include "media/image.h"
#include "media/planes.h"

// Small pictures, for the report.
namespace candor::media {

// The pixels that a thumbnail's longer side may have: of a frame among others, and of a picture by itself.
constexpr int kFrameSide = 176;
constexpr int kStillSide = 360;

// The width and the height at which a picture fits a square of that side. It never grows.
std::pair<int, int> fitted(int width, int height, int side);

// In RGB, from grey, RGB or the two channels of flow.
Image shrunk(const Picture& picture, int side);
// Three planes as colours, or else the first as grey, with `black` and `white` as the ends. What is not finite is
// magenta.
Image shades_of(const Planes& planes, float black, float white);
// The least and the greatest of the values that are finite.
std::pair<float, float> range_of(std::span<const float> values);

// With no image if this build can encode none.
exhibit::Figure thumbnail(const Picture& picture, int side, std::string caption = "");

// Some frames, spread over `count` from `first`, or over all. Of a damaged video, the first ones. Throws Fault.
std::vector<exhibit::Figure> film_strip(const ClipFile& clip, int64_t first = 0, int64_t count = 0);

}  // namespace candor::media
