#include "media/ffmpeg/decoder.h"

#include <fmt/format.h>

#include <algorithm>

#include "media/faults.h"

namespace candor::media {
namespace {

bool is_damaged(const AVFrame& frame) {
  return frame.decode_error_flags != 0 || (frame.flags & AV_FRAME_FLAG_CORRUPT) != 0;
}

Owned<AVCodecContext> open_decoder(const AVStream& stream, const Path& path) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* codec = avcodec_find_decoder(id);
  if (codec == nullptr) {
    throw fault_at(Code::SampleUnreadable, {path}, "cannot be decoded",
                   id == AV_CODEC_ID_NONE ? "FFmpeg does not know its codec"
                                          : fmt::format("this FFmpeg has no decoder for {}", avcodec_get_name(id)),
                   "convert it to a common codec, such as H.264");
  }
  Owned<AVCodecContext> decoder = new_decoder(*codec);
  int status = avcodec_parameters_to_context(decoder.get(), stream.codecpar);
  decoder->pkt_timebase = stream.time_base;
  // Otherwise it guesses how far frames are reordered, and drops one when the guess was too low.
  if (id == AV_CODEC_ID_H264) decoder->strict_std_compliance = FF_COMPLIANCE_STRICT;
  // These do not mark a damaged frame. Most others do, and under this flag would also reject harmless quirks.
  if (id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_MJPEG) decoder->err_recognition |= AV_EF_EXPLODE;
  if (status >= 0) status = avcodec_open2(decoder.get(), codec, nullptr);
  if (status < 0) throw fault_at(Code::SampleUnreadable, {path}, "cannot be decoded", ffmpeg_says(status));
  return decoder;
}

}  // namespace

Decoder::Decoder(const InputFile& file)
    : file_(file), demuxer_(file), codec_(open_decoder(demuxer_.stream(), file.path())) {}

double Decoder::frames_per_second() const {
  for (const AVRational rate : {demuxer_.stream().avg_frame_rate, codec_->framerate, demuxer_.stream().r_frame_rate}) {
    if (rate.num > 0 && rate.den > 0) return av_q2d(rate);
  }
  if (first_timestamp_ == AV_NOPTS_VALUE || latest_timestamp_ <= first_timestamp_) return 0;
  const auto ticks = static_cast<double>(av_sat_sub64(latest_timestamp_, first_timestamp_));
  return static_cast<double>(packets_read_ - 1) / (ticks * av_q2d(demuxer_.stream().time_base));
}

// The container's word outranks the codec's.
double Decoder::pixel_aspect() const {
  const AVRational aspect = av_guess_sample_aspect_ratio(nullptr, &demuxer_.stream(), frame_.get());
  return aspect.num > 0 && aspect.den > 0 ? av_q2d(aspect) : 1;
}

// Xvid packs a B-frame behind a key frame, and marks the packet that stands in for it as a key packet too.
int64_t Decoder::key_timestamp() const { return frame_->pict_type == AV_PICTURE_TYPE_B ? AV_NOPTS_VALUE : frame_->pts; }

bool Decoder::read_packet() {
  if (!demuxer_.read(*packet_)) return false;
  if (packets_read_++ == 0) first_timestamp_ = timestamp_of(*packet_);
  latest_timestamp_ = std::max(latest_timestamp_, timestamp_of(*packet_));
  if ((packet_->flags & AV_PKT_FLAG_DISCARD) == 0) timestamps_.push_back(timestamp_of(*packet_));
  if (!has_seen_key_ && is_key(*packet_)) {
    has_seen_key_ = true;
    if (has_failed_before_key_) avcodec_flush_buffers(codec_.get());
  }
  return true;
}

// A decoder hands a packet's pts on to its frame, through any reordering, and has no other use for it.
int Decoder::send_packet() {
  packet_->pts = is_key(*packet_) ? timestamp_of(*packet_) : AV_NOPTS_VALUE;
  return avcodec_send_packet(codec_.get(), packet_.get());
}

// Errors count from the first key packet: a recording may begin with packets that no player can show.
int Decoder::receive_frame() {
  while (true) {
    int status = avcodec_receive_frame(codec_.get(), frame_.get());
    if (status != AVERROR(EAGAIN)) return status;
    if (read_packet()) {
      status = send_packet();
      if (status < 0 && has_seen_key_) return status;
      if (status < 0) has_failed_before_key_ = true;
    } else if (status = avcodec_send_packet(codec_.get(), nullptr); status < 0) {
      return status;
    }
  }
}

bool Decoder::advance() {
  const int status = receive_frame();
  if (status == AVERROR_EOF) return false;
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  if (status < 0 || is_damaged(*frame_)) {
    throw fault_at(Code::SampleUnreadable, {file_.path()}, fmt::format("is damaged near frame {}", index_ + 2),
                   status < 0 ? ffmpeg_says(status) : "the decoder could restore only part of that frame");
  }
  ++index_;
  return true;
}

bool Decoder::start_at(const SeekPoint& point) {
  constexpr int kMostLeadingFrames = 16;
  // The first packet can hold parameters, and the encoder's name, which selects workarounds for its bugs.
  if (!read_packet() || send_packet() < 0) return false;
  avcodec_flush_buffers(codec_.get());
  if (!demuxer_.read_key_packet_at(point.timestamp, *packet_) || send_packet() < 0) return false;
  // In an open group of pictures, frames that are shown before the key frame are stored after it.
  for (int leading = 0; leading <= kMostLeadingFrames && receive_frame() >= 0; ++leading) {
    if (key_timestamp() != point.timestamp) continue;
    index_ = point.frame;
    return !is_damaged(*frame_);
  }
  return false;
}

}  // namespace candor::media
