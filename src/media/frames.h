#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formats/files.h"

// Reads the frames of a clip, however it is stored. Any thread may call these functions.
namespace candor::media {

enum class Storage : std::uint8_t {
  Video,     // a file that FFmpeg decodes
  Images,    // a folder of numbered images
  Hdf5,      // a data set `video` with one JPEG byte string a frame
  Hdf5Flow,  // the same in `video_u` and `video_v`, which become two channels
};

struct ClipFile {
  Path path;
  Storage storage = Storage::Video;
};

// A folder holds frames, and anything else is taken for a video.
ClipFile video_or_frames(const Path& path);

// Where decoding can start.
struct SeekPoint {
  int64_t frame = 0;
  int64_t timestamp = 0;
};

// What a full decode establishes.
struct ClipFacts {
  int64_t frames = 0;
  int width = 0;  // of the first frame, the right way up, in its own pixels
  int height = 0;
  double frames_per_second = 0;  // 0 unless the storage is Video
  std::string digest;            // equal for clips whose frames are equal
  std::vector<SeekPoint> seek_points;
  double pixel_aspect = 1;     // a pixel's width over its height, as displayed
  bool was_corrected = false;  // as Photo has it, of any frame; or the video is HDR
  // When each frame appears, in seconds from the first, and then when the last one ends. Empty if the frames follow
  // each other at `frames_per_second`. It is not part of the JSON, since few callers need it.
  std::vector<double> times;
};

// Interleaved 8-bit pixels, RGB or two-channel flow. A view: it does not own them.
struct Picture {
  const uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  int channels = 0;
  int64_t row_bytes = 0;
};

using FrameVisitor = std::function<void(int64_t frame, const Picture&)>;

// The versions of the libraries in this build. One that was left out has none.
struct Libraries {
  std::string ffmpeg;
  std::string jpeg;
  std::string hdf5;
  std::string png;
  std::string tiff;
};

Libraries libraries();

// Changes whenever a byte of the clip may have changed, or the decoders have. Reads no content.
// Empty if the clip cannot be examined, or changed so recently that a second change could go unseen.
std::string stamp_of(const ClipFile& clip);

// Decodes every frame. Throws Fault: sample-missing, sample-unreadable, sample-truncated, frames-missing,
// sample-ambiguous or feature-missing.
ClipFacts inspect(const ClipFile& clip);

// Calls `visit` for each of `frames` (from 0, ascending, no repeats). The picture lasts until `visit` returns.
// Throws as inspect() does.
void read_frames(const ClipFile& clip, const ClipFacts& facts, std::span<const int64_t> frames,
                 const FrameVisitor& visit);

}  // namespace candor::media
