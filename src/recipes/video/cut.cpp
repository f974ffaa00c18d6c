#include "recipes/video/cut.h"

#include <ATen/ops/empty.h>

#include <cstring>
#include <map>

namespace candor::video {

Tensor cut_windows(const Clip& clip, const Spec& spec, const Cut& cut) {
  const int64_t channels = spec.architecture.channels;
  Tensor windows =
      at::empty({std::ssize(cut.starts), spec.clip.frames, cut.size.height, cut.size.width, channels}, at::kByte);
  const int64_t frame_bytes = windows.stride(1);

  std::map<int64_t, std::vector<uint8_t*>> places;
  uint8_t* next = windows.data_ptr<uint8_t>();
  for (const int64_t start : cut.starts) {
    for (const int64_t frame : window_frames(start, clip.frames, spec.clip)) {
      places[clip.first + frame].push_back(std::exchange(next, next + frame_bytes));
    }
  }
  std::vector<int64_t> frames;
  frames.reserve(places.size());
  for (const auto& [frame, targets] : places) frames.push_back(frame);

  media::read_frames(clip.file, clip.facts, frames, [&](int64_t frame, const media::Picture& picture) {
    TORCH_CHECK(picture.channels == channels, "a frame has ", picture.channels, " channels");
    const std::vector<uint8_t*>& targets = places.at(frame);
    uint8_t* first = targets.front();
    media::resample(picture, cut.region, cut.size.width, cut.size.height, cut.mirror, first);
    if (cut.mirror && channels == 2) {  // in a mirror, flow to the right is flow to the left
      for (int64_t i = 0; i < frame_bytes; i += 2) first[i] = 255 - first[i];
    }
    for (uint8_t* repeat : std::span(targets).subspan(1)) std::memcpy(repeat, first, frame_bytes);
  });
  return windows;
}

}  // namespace candor::video
