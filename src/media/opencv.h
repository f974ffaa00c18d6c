#pragma once

#include <string_view>

#include "media/faults.h"
#include "media/image.h"

namespace candor::media {

// Pictures as OpenCV gives them to Caffe, but in RGB order. Each function throws Fault, as read_raster() does.

// cv::imread and cv::imdecode for 1 or 3 channels: upright, with alpha dropped, and with the high byte of 16 bits.
Image opencv_read(const Path& file, int channels);
Image opencv_decode(std::string_view bytes, const Place& place, int channels);

// With IMREAD_UNCHANGED: in 1, 3 or 4 channels, and not turned.
Image opencv_decode_unchanged(std::string_view bytes, const Place& place);

}  // namespace candor::media
