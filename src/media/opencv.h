#pragma once

#include <string_view>

#include "media/faults.h"
#include "media/image.h"

namespace candor::media {

// Decodes images as OpenCV does for Caffe, but in RGB order. Each function throws Fault, as read_raw_image() does.

// Like cv::imread and cv::imdecode: EXIF orientation is applied, alpha is dropped, and 16 bits keep their high byte.
Image opencv_read(const Path& file, int channels);
Image opencv_decode(std::string_view bytes, const Place& place, int channels);

// Like IMREAD_UNCHANGED: the result has 1, 3 or 4 channels, and EXIF orientation is not applied.
Image opencv_decode_unchanged(std::string_view bytes, const Place& place);

}  // namespace candor::media
