#pragma once

#include "media/raw_image.h"

namespace candor::media {

// Palette, alpha and channel conversions, which turn a file's raw values into what an image viewer shows.

// How an image uses its alpha channel, which is the last.
enum class Alpha : std::uint8_t {
  None,          // there is no alpha channel, or it is constant
  Transparency,  // it masks the image, or holds a drawing
  Band           // it is a data channel, such as near infrared, that is only labelled as alpha
};

// Replaces palette indices by RGB colours, and adds an alpha channel if some entries are transparent.
void look_up_palette(RawImage& raster);

// The image must have no palette. Alpha is a Band if most pixels are partly transparent and the colours vary.
Alpha alpha_use(const RawImage& raster);

// Removes the alpha channel. With `composites`, the image is first blended over a background: the uniform colour of its
// transparent pixels, or else black. If that would hide a tenth of the image, the opposite shade is used.
void remove_alpha(RawImage& raster, bool composites);

// Reduces three identical channels to one.
void merge_grey(FloatImage& planes);

// Converts between grey and RGB: it repeats a grey channel, or takes the BT.601 luma of a colour image.
FloatImage with_channels(FloatImage image, int channels);

}  // namespace candor::media
