#pragma once

#include <functional>

#include "config/config.h"
#include "data/boxes/sample.h"
#include "formats/exhibits.h"
#include "media/image.h"

// Draws images with their boxes, for the report.
namespace candor::detect {

exhibit::Mark box_mark(const Box& box, const media::ImageView& picture, std::string kind, std::string text);
inline const char* mark_kind(const Object& object) { return object.is_plain() ? "label" : "ignored"; }

// Draws the image that a finding names, with its boxes as they are stored. It must not outlive the config.
using StoredImageDrawer = std::function<std::optional<exhibit::Card>(const Origin& place, Code code)>;
StoredImageDrawer stored_image_drawer(const Config& config);

}  // namespace candor::detect
