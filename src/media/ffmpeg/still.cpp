#include <cstring>

#include "media/ffmpeg/ffmpeg.h"
#include "media/ffmpeg/pixels.h"

namespace candor::media {
namespace {

Owned<AVFrame> decode_one_frame(std::string_view bytes, StillCodec kind, const Place& place) {
  silence_ffmpeg();
  // FFmpeg's decoder of PPM reads all six formats of Netpbm.
  const AVCodec* codec = avcodec_find_decoder(kind == StillCodec::Bmp    ? AV_CODEC_ID_BMP
                                              : kind == StillCodec::WebP ? AV_CODEC_ID_WEBP
                                                                         : AV_CODEC_ID_PPM);
  if (codec == nullptr) throw needs_library(place.file, "an FFmpeg that decodes BMP, WebP and PGM");
  const auto check = [&](int status) {
    if (status >= 0) return;
    throw fault_at(Code::SampleUnreadable, place, "cannot be decoded", ffmpeg_says(status),
                   "replace it with a good copy, of one frame and at most 8192x8192 pixels, or remove it");
  };
  const Owned<AVCodecContext> decoder = new_decoder(*codec);
  decoder->err_recognition = AV_EF_EXPLODE;
  check(avcodec_open2(decoder.get(), codec, nullptr));
  const Owned<AVPacket> packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), static_cast<int>(bytes.size())));
  std::memcpy(packet->data, bytes.data(), bytes.size());
  Owned<AVFrame> frame = own(av_frame_alloc());
  check(avcodec_send_packet(decoder.get(), packet.get()));
  check(avcodec_receive_frame(decoder.get(), frame.get()));
  return frame;
}

// Both headers state the file's size, and FFmpeg would fill in what is missing.
void require_stated_size(std::string_view bytes, StillCodec kind, const Place& place) {
  if (kind == StillCodec::Netpbm) return;
  uint32_t stated = 0;
  std::memcpy(&stated, &bytes[kind == StillCodec::Bmp ? 2 : 4], sizeof stated);
  if (stated + size_t{kind == StillCodec::Bmp ? 0U : 8U} > bytes.size())
    throw cut_short(place, "its own header promises more bytes");
}

RawImage indexed_raster(const AVFrame& frame, const Place& place) {
  RawImage raster{.planes = planes_for(place, 1, frame.height, frame.width)};
  for (int y = 0; y < frame.height; ++y)
    raster.planes.set_row(y, [&](int64_t i) { return frame.data[0][(int64_t{y} * frame.linesize[0]) + i]; });
  bool is_grey_ramp = true;  // which is how BMP stores grey
  for (int index = 0; index < AVPALETTE_COUNT; ++index) {
    uint32_t argb = 0;
    std::memcpy(&argb, frame.data[1] + (index * sizeof argb), sizeof argb);
    is_grey_ramp = raster.palette.emplace_back(argb & 0xFFFFFFU) == index * 0x010101 && is_grey_ramp;
  }
  if (is_grey_ramp) raster.palette.clear();
  return raster;
}

}  // namespace

RawImage decode_with_ffmpeg(std::string_view bytes, StillCodec codec, const Place& place) {
  require_stated_size(bytes, codec, place);
  const Owned<AVFrame> frame = decode_one_frame(bytes, codec, place);
  const auto format = static_cast<AVPixelFormat>(frame->format);
  if (format == AV_PIX_FMT_PAL8) return indexed_raster(*frame, place);

  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  const bool is_deep = layout.comp[0].depth > 8;
  const int channels = layout.nb_components;
  RawImage raster{.planes = planes_for(place, channels, frame->height, frame->width),
                  .depth = is_deep ? Depth::Words : Depth::Bytes,
                  .has_alpha = channels == 4,
                  .is_lossy = channels > 1 && (layout.flags & AV_PIX_FMT_FLAG_RGB) == 0};
  const AVPixelFormat plain = channels == 1   ? (is_deep ? AV_PIX_FMT_GRAY16 : AV_PIX_FMT_GRAY8)
                              : channels == 4 ? AV_PIX_FMT_RGBA
                                              : (is_deep ? AV_PIX_FMT_RGB48 : AV_PIX_FMT_RGB24);
  const Owned<SwsContext> scaler =
      own(sws_getContext(frame->width, frame->height, format, frame->width, frame->height, plain,
                         SWS_BILINEAR | SWS_FULL_CHR_H_INT | SWS_ACCURATE_RND, nullptr, nullptr, nullptr));
  Image pixels;
  pixels.reshape(frame->width, frame->height, channels * (is_deep ? 2 : 1));
  if (!scale(scaler.get(), *frame, pixels))
    throw fault_at(Code::SampleUnreadable, place, "cannot be converted to RGB", "", "save it as PNG");
  for (int y = 0; y < frame->height; ++y) {
    const uint8_t* row = pixels.row(y);
    if (is_deep) {
      raster.planes.set_row(y, [&](int64_t i) { return reinterpret_cast<const uint16_t*>(row)[i]; });
    } else {
      raster.planes.set_row(y, [&](int64_t i) { return row[i]; });
    }
  }
  return raster;
}

}  // namespace candor::media
