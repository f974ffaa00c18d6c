#include <algorithm>
#include <cstring>

#include "media/ffmpeg/ffmpeg.h"
#include "media/ffmpeg/pixels.h"

namespace candor::media {
namespace {

// Leaves out texts and colour profiles, which FFmpeg unpacks to any size. Returns how many bytes it wrote.
int copy_without_packed_notes(std::string_view png, uint8_t* out) {
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kFrameBytes = 12;  // a chunk's length, type and checksum
  size_t written = 0;
  for (size_t at = 0, size = 0; at < png.size(); at += size) {
    const std::string_view rest = png.substr(at);
    const bool is_chunk = at > 0 && rest.size() >= kFrameBytes;
    size_t length = 0;
    for (const unsigned char byte : rest.substr(0, 4)) length = (length * 256) + byte;
    size = std::min(at == 0 ? kSignatureBytes : length + kFrameBytes, rest.size());
    const std::string_view type = is_chunk ? rest.substr(4, 4) : "";
    if (type == "zTXt" || type == "iTXt" || type == "iCCP") continue;
    std::memcpy(out + written, rest.data(), size);
    written += size;
  }
  return static_cast<int>(written);
}

}  // namespace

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
  av_shrink_packet(packet.get(), copy_without_packed_notes(bytes, packet->data));
  const Owned<AVFrame> frame = own(av_frame_alloc());
  check(avcodec_send_packet(decoder.get(), packet.get()));
  check(avcodec_receive_frame(decoder.get(), frame.get()));
  convert(*frame, place, channels, out);
}

}  // namespace candor::media
