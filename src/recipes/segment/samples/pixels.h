#pragma once

#include <array>

#include "diag/finding.h"
#include "recipes/segment/samples/intensity.h"
#include "recipes/segment/samples/sample.h"

// From the values in an image's file to those that a model takes.
namespace candor::segment {

using media::Planes;

// As a viewer shows it, with one plane for three that are equal. An alpha plane stays if the model has `channels`
// to take it or, with none given, if it is a band.
Planes colours_of(media::Raster raster, std::optional<int> channels = {});

// The sample's image from about 0 to 1, with grey repeated or colour mixed to make `channels`.
// Throws Fault, also if it is no longer what the audit saw.
Planes read_image(const Sample& sample, int channels, const PixelRanges& ranges);

Fault changed_since_audit(const Source& source);

}  // namespace candor::segment
