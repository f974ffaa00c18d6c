#pragma once

#include <span>

#include "media/raster.h"
#include "recipes/detect/answer.h"

namespace candor::detect {

// The image with a frame, a name and a score on each detection. Throws Fault, if the image can't be read.
media::Raster drawn_picture(const Path& image, std::span<const Detection> detections,
                            std::span<const std::string> names);

}  // namespace candor::detect
