#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "data/masks/warp.h"
#include "tasks/segment/spec.h"

namespace candor::segment {

// A disk cache of decoded images for --tile. Each image is decoded once into a scratch file in the cache folder, and
// windows are read from there. The file is unlinked, so it vanishes with the process. Any thread may call read().
class WindowStore {
 public:
  explicit WindowStore(size_t images) : entries_(images) {}
  WindowStore(const WindowStore&) = delete;
  WindowStore& operator=(const WindowStore&) = delete;
  ~WindowStore();

  struct Part {
    FloatImage image;
    Grid classes;
  };

  // Returns a crop of the model's input and of its classes, or nullopt if the disk has no room for the image. `index`
  // is the sample's index, below `images`. Throws what reading the sample throws.
  std::optional<Part> read(size_t index, const MaskSample& sample, const Spec& spec, const Crop& crop);

 private:
  struct Entry {
    std::mutex mutex;
    bool was_tried = false;
    std::optional<int64_t> offset;  // where the classes start; the image's planes follow them
    bool is_bytes = false;          // if false, the image is stored as floats
  };

  void store(const MaskSample& sample, const Spec& spec, Entry& entry);

  std::vector<Entry> entries_;
  std::once_flag opened_;
  int file_ = -1;
  std::atomic<int64_t> size_ = 0;
  std::atomic<bool> is_full_ = false;
};

}  // namespace candor::segment
