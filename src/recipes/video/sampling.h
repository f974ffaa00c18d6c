#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "media/resample.h"
#include "ops/rng.h"
#include "recipes/video/spec.h"

// Which frames, and which part of them, make a clip. Frames count from 0.
namespace candor::video {

// The frames of the window at `start`. One that runs past the end repeats from its own beginning.
std::vector<int64_t> window_frames(int64_t start, int64_t frames, const ClipShape& shape);

int64_t random_start(int64_t frames, const ClipShape& shape, Rng& rng);
int64_t middle_start(int64_t frames, const ClipShape& shape);
// `count` windows from the first frame to the last. Unless `stop_at_count`, they go on at that step while frames last.
std::vector<int64_t> spread_starts(int64_t frames, const ClipShape& shape, int64_t count, bool stop_at_count);
std::vector<int64_t> sliding_starts(int64_t frames, int64_t stride);

struct FrameSize {
  int width = 0;
  int height = 0;
};

// The frame with its short side brought to `side`.
FrameSize resized(FrameSize frame, int64_t side);
// The middle square of the frame once it is resized so.
media::Region centre_crop(FrameSize frame, int64_t side);
// A square of `scale` times the short side. `across` and `down` place it, from 0 to 1.
media::Region square_crop(FrameSize frame, double scale, double across, double down);
// `position` is c, tl, tr, bl or br.
media::Region corner_crop(FrameSize frame, double scale, std::string_view position);
// From `least_area` to all of the frame, at an aspect from `least_ratio` to its inverse.
media::Region random_crop(FrameSize frame, double least_area, double least_ratio, Rng& rng);

// One draw of brightness, contrast and saturation for all of `pixels`, which are RGB.
void jitter_colours(std::span<uint8_t> pixels, Rng& rng);

}  // namespace candor::video
