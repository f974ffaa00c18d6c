#pragma once

#include <cstdint>
#include <vector>

#include "media/ffmpeg/demuxer.h"
#include "media/frames.h"

namespace candor::media {

// The frames of a video file, in display order. Throws Fault: sample-unreadable.
class Decoder {
 public:
  explicit Decoder(const InputFile& file);

  // Makes frame() the next one. False at the end.
  bool advance();
  // On a new decoder: makes frame() the point's. After a failure the decoder is of no further use.
  bool start_at(const SeekPoint& point);

  [[nodiscard]] const AVFrame& frame() const { return *frame_; }
  // Of frame(), from 0; -1 before the first.
  [[nodiscard]] int64_t index() const { return index_; }
  // The timestamp of frame()'s packet if that is a key packet, else AV_NOPTS_VALUE.
  [[nodiscard]] int64_t key_timestamp() const;
  [[nodiscard]] int64_t packets_read() const { return packets_read_; }
  [[nodiscard]] const Demuxer& demuxer() const { return demuxer_; }
  // Of the packets read so far that are to be shown, in the order read. They may be AV_NOPTS_VALUE.
  [[nodiscard]] const std::vector<int64_t>& timestamps() const { return timestamps_; }
  // A pixel's width over its height in frame(), before it is turned.
  [[nodiscard]] double pixel_aspect() const;
  // As the container or the codec states it, or else from the packets read so far.
  [[nodiscard]] double frames_per_second() const;

 private:
  bool read_packet();
  int send_packet();
  int receive_frame();

  const InputFile& file_;
  Demuxer demuxer_;
  Owned<AVCodecContext> codec_;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  int64_t index_ = -1;
  int64_t packets_read_ = 0;
  int64_t first_timestamp_ = AV_NOPTS_VALUE;
  int64_t latest_timestamp_ = AV_NOPTS_VALUE;
  std::vector<int64_t> timestamps_;
  bool has_seen_key_ = false;
  bool has_failed_before_key_ = false;
};

}  // namespace candor::media
