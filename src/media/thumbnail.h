#pragma once

#include <span>

#include "formats/exhibits.h"
#include "media/float_image.h"
#include "media/image.h"

// Thumbnails for the HTML report.
namespace candor::media {

// The longest side of a thumbnail in pixels, for a video frame and for a single image.
constexpr int kFrameSide = 176;
constexpr int kStillSide = 360;

// Returns the width and height of an image that is scaled down to fit a square of that side. It is never scaled up.
std::pair<int, int> fitted(int width, int height, int side);

// Scales a grey, RGB or two-channel flow image down to fit `side`, and returns it as RGB.
Image shrunk(const ImageView& picture, int side);
// Maps values from `black` to `white` onto 8-bit RGB.
// Three channels are drawn in colour, and otherwise the first is drawn in grey. NaN and Inf are magenta.
Image shades_of(const FloatImage& planes, float black, float white);
// Returns the minimum and maximum of the finite values.
std::pair<float, float> range_of(std::span<const float> values);

// The figure has no image data if this build has no encoder.
exhibit::Figure thumbnail(const ImageView& picture, int side, std::string caption = "");

// Samples a few of `count` frames from `first` (or of all). A damaged video gives its first frames. Throws Fault.
std::vector<exhibit::Figure> film_strip(const ClipFile& clip, int64_t first = 0, int64_t count = 0);

}  // namespace candor::media
