#pragma once

#include "engine/machine.h"
#include "recipes/video/listing/listing.h"
#include "recipes/video/sampling.h"

namespace candor::video {

// A clip that has been decoded whole.
struct Clip : ListedClip {
  media::ClipFacts facts;
  int64_t first = 0;          // the frames that its label is about
  int64_t frames = 0;         // at least 1
  bool is_corrected = false;  // as Job::has_corrected_samples

  // Equal for clips with the same frames.
  [[nodiscard]] std::string content() const {
    return facts.digest + " " + std::to_string(first) + " " + std::to_string(frames);
  }
  // The shape in which a frame is displayed.
  [[nodiscard]] FrameSize shown_size() const;
  [[nodiscard]] Origin file_origin() const { return {.file = file.path.string(), .sample = name}; }
};
using Clips = std::vector<Clip>;

// Those of `listed` that can be used. `scope` names the data set, for its cache. Throws Fault: interrupted.
Clips audit_clips(std::vector<ListedClip> listed, const Path& scope, const Machine& machine, bool skip_bad,
                  Findings& findings);

}  // namespace candor::video
