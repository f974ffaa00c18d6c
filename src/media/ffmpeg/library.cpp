#include "media/ffmpeg/library.h"

#include <fmt/format.h>

#include <array>
#include <mutex>

#include "media/ffmpeg/ffmpeg.h"

namespace candor::media {

std::string ffmpeg_version() { return av_version_info(); }

void silence_ffmpeg() {
  static std::once_flag once;
  std::call_once(once, [] { av_log_set_level(AV_LOG_QUIET); });
}

std::string ffmpeg_says(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  return fmt::format("FFmpeg says: {}", text.data());
}

Owned<AVCodecContext> new_decoder(const AVCodec& codec) {
  Owned<AVCodecContext> decoder = own(avcodec_alloc_context3(&codec));
  decoder->thread_count = 1;
  decoder->max_pixels = kMostPixels;
  return decoder;
}

}  // namespace candor::media
