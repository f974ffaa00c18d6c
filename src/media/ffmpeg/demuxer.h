#pragma once

#include <cstdint>

#include "media/ffmpeg/library.h"
#include "media/input_file.h"

namespace candor::media {

// The packets of a file's main video stream. FFmpeg sees this one file, without its name, and can open no other.
class Demuxer {
 public:
  explicit Demuxer(const InputFile& file);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  [[nodiscard]] AVStream& stream() const { return *stream_; }
  [[nodiscard]] std::string_view format_name() const { return format_->iformat->name; }

  // False at the end of the file.
  bool read(AVPacket& packet);
  // Reads the key packet whose timestamp_of() is `timestamp`. After a failure the position is unknown.
  bool read_key_packet_at(int64_t timestamp, AVPacket& packet);

 private:
  static int read_bytes(void* self, uint8_t* out, int count);
  static int64_t seek_bytes(void* self, int64_t offset, int whence);
  const AVInputFormat& probe();
  void choose_stream();
  int next_packet(AVPacket& packet);

  const InputFile& file_;
  int64_t position_ = 0;
  int read_error_ = 0;  // errno; many demuxers turn it into a plain end of file
  Owned<AVIOContext> io_;
  Owned<AVFormatContext> format_;
  AVStream* stream_ = nullptr;
};

// AVI has no presentation times. May be AV_NOPTS_VALUE.
inline int64_t timestamp_of(const AVPacket& packet) { return packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts; }

inline bool is_key(const AVPacket& packet) { return (packet.flags & AV_PKT_FLAG_KEY) != 0; }

}  // namespace candor::media
