#pragma once

#include "media/raster.h"

namespace candor::media {

// From the values in an image's file to the picture that a viewer shows.

// What the last plane of a raster that has alpha is used for.
enum class Alpha : std::uint8_t {
  None,          // there is none, or it is the same everywhere
  Transparency,  // it cuts a shape out, or holds a drawing
  Band           // it is a measurement, such as near infrared, that the writer has only labelled as alpha
};

// Replaces indices by their colours, with an alpha plane if some are transparent.
void look_up_palette(Raster& raster);

// Of a raster with no palette. A plane is a band if most of its pixels are partly transparent, and the colours vary.
Alpha alpha_use(const Raster& raster);

// Takes the alpha plane off. With `composites`, the picture is first laid over a backdrop: the colour that it has
// under its transparent pixels, or else black; or the opposite, if that would hide a tenth of what is visible.
void remove_alpha(Raster& raster, bool composites);

// Makes one plane of three that are equal.
void merge_grey(Planes& planes);

// With grey repeated, or colour mixed, to make `channels`.
Planes with_channels(Planes image, int channels);

}  // namespace candor::media
