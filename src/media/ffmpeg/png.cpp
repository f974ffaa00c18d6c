#include <cstring>

#include "media/ffmpeg/ffmpeg.h"
#include "media/ffmpeg/pixels.h"

namespace candor::media {

void decode_png(std::string_view bytes, const Place& place, int channels, Image& out) {
  silence_ffmpeg();
  const AVCodec* codec = avcodec_find_decoder(AV_CODEC_ID_PNG);
  if (codec == nullptr) throw needs_library(place.file, "an FFmpeg that decodes PNG");
  const auto check = [&](int status) {
    if (status < 0) throw fault_at(Code::SampleUnreadable, place, "cannot be decoded", ffmpeg_says(status));
  };
  const Owned<AVCodecContext> decoder = new_decoder(*codec);
  decoder->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  check(avcodec_open2(decoder.get(), codec, nullptr));

  const Owned<AVPacket> packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), static_cast<int>(bytes.size())));
  std::memcpy(packet->data, bytes.data(), bytes.size());
  const Owned<AVFrame> frame = own(av_frame_alloc());
  check(avcodec_send_packet(decoder.get(), packet.get()));
  check(avcodec_receive_frame(decoder.get(), frame.get()));
  convert(*frame, place, channels, out);
}

}  // namespace candor::media
