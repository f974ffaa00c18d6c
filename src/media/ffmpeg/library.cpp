#include "media/ffmpeg/library.h"

#include <fmt/format.h>

#include <array>
#include <mutex>

#include "media/ffmpeg/ffmpeg.h"

#include "diag/linked_library.h"

namespace candor::media {
namespace {

const LinkedLibrary kCodecs("libavcodec", dotted_version(LIBAVCODEC_VERSION_INT, 256),
                            []() -> std::string { return dotted_version(avcodec_version(), 256); });
const LinkedLibrary kFormats("libavformat", dotted_version(LIBAVFORMAT_VERSION_INT, 256),
                             []() -> std::string { return dotted_version(avformat_version(), 256); });
const LinkedLibrary kUtilities("libavutil", dotted_version(LIBAVUTIL_VERSION_INT, 256),
                               []() -> std::string { return dotted_version(avutil_version(), 256); });
const LinkedLibrary kScaler("libswscale", dotted_version(LIBSWSCALE_VERSION_INT, 256),
                            []() -> std::string { return dotted_version(swscale_version(), 256); });

}  // namespace

std::string ffmpeg_version() { return av_version_info(); }

void silence_ffmpeg() {
  static std::once_flag once;
  std::call_once(once, [] {
    av_log_set_level(AV_LOG_QUIET);
    av_max_alloc(kMostImageBytes + (kMostImageBytes / 8));  // the largest frame, padded
  });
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
