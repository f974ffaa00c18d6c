#include "media/ffmpeg/demuxer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <vector>

#include "media/limits.h"

namespace candor::media {
namespace {

constexpr int kBufferBytes = 32768;
constexpr std::array<std::string_view, 6> kPlaylistFormats = {"concat", "dash", "hls", "imf", "sdp", "vobsub"};

int refuse_to_open(AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); }

std::span<AVStream*> streams_of(const AVFormatContext& format) { return {format.streams, format.nb_streams}; }

int64_t area_of(const AVStream& stream) { return int64_t{stream.codecpar->width} * stream.codecpar->height; }

// The largest, and the first of equals. Cover art is a video stream too.
AVStream* main_video_stream(const AVFormatContext& format) {
  AVStream* best = nullptr;
  for (AVStream* stream : streams_of(format)) {
    const bool is_picture = (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO || is_picture) continue;
    if (best == nullptr || area_of(*stream) > area_of(*best)) best = stream;
  }
  return best;
}

// The decoders that FFmpeg opens for this get the limit that ours have.
void look_into_packets(AVFormatContext& format) {
  std::vector<AVDictionary*> options(format.nb_streams);
  for (AVDictionary*& each : options) av_dict_set_int(&each, "max_pixels", kMostPixels, 0);
  avformat_find_stream_info(&format, options.empty() ? nullptr : options.data());
  for (AVDictionary*& each : options) av_dict_free(&each);
}

}  // namespace

Demuxer::Demuxer(const InputFile& file) : file_(file) {
  silence_ffmpeg();
  auto* buffer = static_cast<uint8_t*>(av_malloc(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  io_ = own(avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));
  const AVInputFormat& kind = probe();

  AVFormatContext* format = own(avformat_alloc_context()).release();  // a failed open frees it
  format->pb = io_.get();
  format->io_open = refuse_to_open;
  format->protocol_whitelist = av_strdup("none");  // for the demuxers that do not go through io_open
  const int status = avformat_open_input(&format, "", &kind, nullptr);
  format_.reset(format);
  if (read_error_ != 0) throw cannot_open(file_.path(), read_error_);
  if (status < 0) {
    throw fault_at(Code::SampleUnreadable, {file_.path()}, "cannot be opened as a video", ffmpeg_says(status));
  }
  choose_stream();
}

int Demuxer::read_bytes(void* self, uint8_t* out, int count) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  const int64_t read =
      demuxer.file_.read_at(demuxer.position_, {reinterpret_cast<char*>(out), static_cast<size_t>(count)});
  if (read == 0) return AVERROR_EOF;
  if (read < 0) {
    demuxer.read_error_ = static_cast<int>(-read);
    return AVERROR(demuxer.read_error_);
  }
  demuxer.position_ += read;
  return static_cast<int>(read);
}

// FFmpeg turns relative seeks into absolute ones before they get here.
int64_t Demuxer::seek_bytes(void* self, int64_t offset, int whence) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  if (whence == AVSEEK_SIZE) return demuxer.file_.size();
  if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return demuxer.position_ = offset;
}

const AVInputFormat& Demuxer::probe() {
  const AVInputFormat* kind = nullptr;
  const int score = av_probe_input_buffer2(io_.get(), &kind, "", nullptr, 0, 0);
  if (read_error_ != 0) throw cannot_open(file_.path(), read_error_);
  if (score < 0) throw wrong_content({file_.path()}, "a video", file_.head());
  if (std::ranges::find(kPlaylistFormats, kind->name) != kPlaylistFormats.end()) {
    throw fault_at(Code::SampleUnreadable, {file_.path()}, "is not a video",
                   "it is a playlist, and what it refers to is not opened", "put the video itself in its place");
  }
  // Its decoder is a library that follows links and expands entities.
  if (std::string_view(kind->name) == "svg_pipe")
    throw fault_at(Code::SampleUnreadable, {file_.path()}, "is not a video", "it is an SVG drawing");
  return *kind;
}

void Demuxer::choose_stream() {
  stream_ = main_video_stream(*format_);
  // Looking into the packets decodes frames, so it is kept for the formats whose header does not describe the stream.
  if (stream_ == nullptr || stream_->codecpar->codec_id == AV_CODEC_ID_NONE || area_of(*stream_) == 0) {
    look_into_packets(*format_);
    stream_ = main_video_stream(*format_);
  }
  if (stream_ == nullptr) {
    const bool has_sound = std::ranges::any_of(streams_of(*format_), [](const AVStream* stream) {
      return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    });
    throw fault_at(Code::SampleUnreadable, {file_.path()}, "has no video stream",
                   has_sound ? "it holds only sound" : "");
  }
  require_picture_size({file_.path()}, stream_->codecpar->width, stream_->codecpar->height);
  require_frame_count({file_.path()}, avformat_index_get_entries_count(stream_));
  for (AVStream* stream : streams_of(*format_)) {
    if (stream != stream_) stream->discard = AVDISCARD_ALL;
  }
}

int Demuxer::next_packet(AVPacket& packet) {
  while (true) {
    av_packet_unref(&packet);
    const int status = av_read_frame(format_.get(), &packet);
    if (read_error_ != 0) throw cannot_open(file_.path(), read_error_);
    // An empty packet repeats a frame, but would tell the decoder that the stream has ended.
    if (status < 0 || (packet.stream_index == stream_->index && packet.size > 0)) return status;
  }
}

bool Demuxer::read(AVPacket& packet) {
  const int status = next_packet(packet);
  if (status >= 0 || status == AVERROR_EOF) return status >= 0;
  throw fault_at(Code::SampleUnreadable, {file_.path()},
                 fmt::format("is damaged near byte {} of {}", avio_tell(io_.get()), file_.size()),
                 status == AVERROR(EAGAIN) ? "no packet can be found there" : ffmpeg_says(status));
}

bool Demuxer::read_key_packet_at(int64_t timestamp, AVPacket& packet) {
  // MPEG streams have no index, and their search by decoding time can land after the packet.
  const bool is_inexact = (format_->iformat->flags & AVFMT_TS_DISCONT) != 0;
  const int64_t margin = is_inexact ? av_rescale_q(1, {1, 1}, stream_->time_base) : 0;
  if (av_seek_frame(format_.get(), stream_->index, av_sat_sub64(timestamp, margin), AVSEEK_FLAG_BACKWARD) < 0) {
    return false;
  }
  while (next_packet(packet) >= 0) {
    if (is_key(packet) && timestamp_of(packet) >= timestamp) return timestamp_of(packet) == timestamp;
  }
  return false;
}

}  // namespace candor::media
