#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "media/faults.h"
#include "media/image.h"

namespace candor::media {

// A clip whose frames are separate images.
class Stills {
 public:
  virtual ~Stills() = default;
  // Returns the number of frames, which is at least 1.
  [[nodiscard]] virtual int64_t size() const = 0;
  // Returns the frame's file, or an empty path if it has none of its own.
  [[nodiscard]] virtual Path file_of(int64_t /*frame*/) const { return {}; }
  // The view is valid until the next call.
  virtual ImageView decode(int64_t frame) = 0;

  bool was_corrected = false;  // whether any frame so far was corrected or rotated (see DecodedImage)
};

std::string hdf5_version();

// Opens the dataset `video` as RGB frames.
std::unique_ptr<Stills> open_hdf5(const Path& path);
// Opens the datasets `video_u` and `video_v` as two-channel optical flow.
std::unique_ptr<Stills> open_hdf5_flow(const Path& path);

}  // namespace candor::media
