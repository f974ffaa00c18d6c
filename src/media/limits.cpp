#include "media/limits.h"

#include <fmt/format.h>

#include <utility>

#include "diag/phrases.h"

namespace candor::media {

Fault too_large(const Place& place, std::string cause, std::string fix) {
  return fault_at(Code::LimitExceeded, place, "is too large", std::move(cause), std::move(fix));
}

void require_picture_size(const Place& place, int64_t width, int64_t height) {
  if (width < 1 || height <= kMostPixels / width) return;
  throw too_large(place, fmt::format("its header states {}x{} pixels", width, height),
                  "scale or cut it to at most 8192x8192 pixels, or as many in another shape");
}

void require_picture_bytes(const Place& place, int64_t bytes) {
  if (bytes <= kMostImageBytes) return;
  throw too_large(place,
                  fmt::format("it has {}, and a picture may have {}", bytes_text(bytes), bytes_text(kMostImageBytes)),
                  "save it again at a smaller size, or remove it");
}

void require_frame_count(const Place& place, int64_t frames) {
  if (frames <= kMostClipFrames) return;
  throw too_large(place, fmt::format("it has more than {} frames", kMostClipFrames), "cut it into shorter clips");
}

}  // namespace candor::media
