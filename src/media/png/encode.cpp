#include <png.h>

#include "media/encoders.h"

namespace candor::media {

std::string encode_png(const Picture& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.width),
                  .height = static_cast<png_uint_32>(picture.height),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  const auto stride = static_cast<png_int_32>(picture.row_bytes);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels, stride, nullptr) == 0) return {};
  bytes.resize(size);
  return bytes;
}

}  // namespace candor::media
