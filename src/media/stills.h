#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "media/faults.h"
#include "media/image.h"

namespace candor::media {

// A clip whose frames are separate images.
class Stills {
 public:
  virtual ~Stills() = default;
  // At least 1.
  [[nodiscard]] virtual int64_t size() const = 0;
  // Empty if it has none of its own.
  [[nodiscard]] virtual Path file_of(int64_t /*frame*/) const { return {}; }
  // The picture lasts until the next call.
  virtual Picture decode(int64_t frame) = 0;

  bool was_corrected = false;  // as Photo has it, of any frame so far
};

std::unique_ptr<Stills> open_frame_folder(const Path& folder);

}  // namespace candor::media
