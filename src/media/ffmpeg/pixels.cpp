#include "media/ffmpeg/pixels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>

#include "formats/digest.h"

namespace candor::media {
namespace {

struct Conversion {
  int width;
  int height;
  AVPixelFormat from;
  AVPixelFormat to;
  AVColorSpace matrix;
  AVColorRange range;
  AVColorTransferCharacteristic transfer;

  bool operator==(const Conversion&) const = default;
};

bool is_mapped_to_sdr(AVColorTransferCharacteristic transfer) {
  constexpr bool kMapsColours = LIBSWSCALE_VERSION_MAJOR >= 9;
  return kMapsColours && (transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67);
}

Owned<SwsContext> new_scaler(const Conversion& c) {
  if (is_mapped_to_sdr(c.transfer)) return own(sws_alloc_context());  // it sets itself up from the frames
  Owned<SwsContext> scaler(
      sws_getContext(c.width, c.height, c.from, c.width, c.height, c.to, SWS_BICUBIC, nullptr, nullptr, nullptr));
  if (!scaler) return nullptr;
  int* from_matrix = nullptr;
  int* to_matrix = nullptr;
  int is_full = 0;  // starts as the pixel format implies
  int to_is_full = 0;
  int brightness = 0;
  int contrast = 0;
  int saturation = 0;
  if (sws_getColorspaceDetails(scaler.get(), &from_matrix, &is_full, &to_matrix, &to_is_full, &brightness, &contrast,
                               &saturation) >= 0) {
    if (c.range != AVCOL_RANGE_UNSPECIFIED) is_full = c.range == AVCOL_RANGE_JPEG ? 1 : 0;
    const int* matrix = sws_getCoefficients(c.matrix);
    sws_setColorspaceDetails(scaler.get(), matrix, is_full, matrix, to_is_full, brightness, contrast, saturation);
  }
  return scaler;
}

// Setting one up costs more than converting a small frame, and a data set has few kinds of frame.
SwsContext* scaler_for(const Conversion& conversion) {
  constexpr size_t kMostScalers = 16;
  using Entry = std::pair<Conversion, Owned<SwsContext>>;
  thread_local std::deque<Entry> scalers;
  const auto known = std::ranges::find(scalers, conversion, &Entry::first);
  if (known != scalers.end()) return known->second.get();
  if (scalers.size() == kMostScalers) scalers.pop_front();
  return scalers.emplace_back(conversion, new_scaler(conversion)).second.get();
}

bool map_to_sdr(SwsContext* scaler, const AVFrame& frame, AVPixelFormat format, Image& out) {
  const Owned<AVFrame> mapped = own(av_frame_alloc());
  mapped->width = frame.width;
  mapped->height = frame.height;
  mapped->format = format;
  mapped->color_primaries = AVCOL_PRI_BT709;
  mapped->color_trc = AVCOL_TRC_BT709;
  mapped->color_range = AVCOL_RANGE_JPEG;
  mapped->flags = frame.flags;
  if (sws_scale_frame(scaler, mapped.get(), &frame) < 0) return false;
  av_image_copy_plane(out.row(0), static_cast<int>(out.view().row_bytes), mapped->data[0], mapped->linesize[0],
                      av_image_get_linesize(format, frame.width, 0), frame.height);
  return true;
}

}  // namespace

bool is_hdr(const AVFrame& frame) { return is_mapped_to_sdr(frame.color_trc); }

Orientation orientation_of(const AVStream& stream) {
  const AVPacketSideData* data = av_packet_side_data_get(
      stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  std::array<int32_t, 9> m{};  // (x, y) is shown at (m[0] x + m[3] y, m[1] x + m[4] y)
  if (data == nullptr || data->size < sizeof m) return {};
  std::memcpy(m.data(), data->data, sizeof m);
  if (std::abs(int64_t{m[1]}) > std::abs(int64_t{m[0]}))
    return {.transpose = true, .flip_x = m[3] < 0, .flip_y = m[1] < 0};
  return {.flip_x = m[0] < 0, .flip_y = m[4] < 0};
}

bool scale(SwsContext* scaler, const AVFrame& frame, Image& out) {
  const std::array<uint8_t*, 4> planes = {out.row(0)};
  const std::array<int, 4> strides = {static_cast<int>(out.view().row_bytes)};
  return sws_scale(scaler, frame.data, frame.linesize, 0, frame.height, planes.data(), strides.data()) == frame.height;
}

void convert(const AVFrame& frame, const Place& place, int channels, Image& out) {
  const auto format = static_cast<AVPixelFormat>(frame.format);
  const AVPixelFormat wanted = channels == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
  SwsContext* scaler =
      scaler_for({frame.width, frame.height, format, wanted, frame.colorspace, frame.color_range, frame.color_trc});
  out.reshape(frame.width, frame.height, channels);
  if (scaler == nullptr || !(is_hdr(frame) ? map_to_sdr(scaler, frame, wanted, out) : scale(scaler, frame, out))) {
    throw fault_at(Code::SampleUnreadable, place, "cannot be converted to RGB",
                   fmt::format("its frames are {}x{} in {}", frame.width, frame.height, av_get_pix_fmt_name(format)),
                   "convert it to a common pixel format, such as yuv420p");
  }
}

std::string digest_of(const AVFrame& frame) {
  const auto format = static_cast<AVPixelFormat>(frame.format);
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  Digest digest;
  digest.add(fmt::format("{}x{} {} {} {};", frame.width, frame.height, layout.name,
                         *sws_getCoefficients(frame.colorspace), frame.color_range == AVCOL_RANGE_JPEG));
  const auto add = [&](const uint8_t* bytes, size_t count) {
    digest.add({reinterpret_cast<const char*>(bytes), count});
  };
  for (int plane = 0; plane < av_pix_fmt_count_planes(format); ++plane) {
    const int rows = plane == 1 || plane == 2 ? AV_CEIL_RSHIFT(frame.height, layout.log2_chroma_h) : frame.height;
    const int row_bytes = av_image_get_linesize(format, frame.width, plane);
    for (int64_t y = 0; y < rows; ++y) add(frame.data[plane] + y * frame.linesize[plane], row_bytes);
  }
  if ((layout.flags & AV_PIX_FMT_FLAG_PAL) != 0) add(frame.data[1], AVPALETTE_SIZE);
  return digest.hex();
}

}  // namespace candor::media
