#pragma once

#include "ops/tensor.h"
#include "recipes/video/clips.h"
#include "recipes/video/sampling.h"

namespace candor::video {

struct Cut {
  std::vector<int64_t> starts;  // of each window, within the clip's segment
  media::Region region;
  FrameSize size;
  bool mirror = false;
};

// Decodes each frame once, and returns uint8 [windows, T, H, W, C].
Tensor cut_windows(const Clip& clip, const Spec& spec, const Cut& cut);

}  // namespace candor::video
