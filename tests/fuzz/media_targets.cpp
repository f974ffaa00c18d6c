#include "fuzz/targets.h"
#include "media/orientation.h"

namespace candor::fuzz {

void exif(std::string_view bytes) {
  const int tag = media::exif_orientation(bytes);
  require(tag >= 1 && tag <= 8, "an orientation is from 1 to 8");
}

}  // namespace candor::fuzz
