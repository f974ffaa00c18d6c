#pragma once

#include <memory>
#include <string>

#include "media/stills.h"

namespace candor::media {

std::string hdf5_version();

// The data set `video`, as RGB.
std::unique_ptr<Stills> open_hdf5(const Path& path);
// The data sets `video_u` and `video_v`, as two channels.
std::unique_ptr<Stills> open_hdf5_flow(const Path& path);

}  // namespace candor::media
