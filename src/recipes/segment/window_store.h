#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "recipes/segment/samples/warp.h"
#include "recipes/segment/spec.h"

namespace candor::segment {

// Under --tile, an image is cut into many windows. So each is decoded once, into a scratch file in the cache folder,
// from which a window is read alone. The file has no name, and goes with the process. Any thread may call read().
class WindowStore {
 public:
  explicit WindowStore(size_t images) : entries_(images) {}
  WindowStore(const WindowStore&) = delete;
  WindowStore& operator=(const WindowStore&) = delete;
  ~WindowStore();

  struct Part {
    Planes image;
    Grid classes;
  };

  // That part of the model's input and of its classes. `index` is the sample's own, below `images`. Nothing if the
  // disk has no room for it. Throws what reading the sample throws.
  std::optional<Part> read(size_t index, const Sample& sample, const Spec& spec, const Crop& crop);

 private:
  struct Entry {
    std::mutex mutex;
    bool was_tried = false;
    std::optional<int64_t> offset;  // of the classes, which the image's planes follow
    bool is_bytes = false;          // else floats
  };

  void store(const Sample& sample, const Spec& spec, Entry& entry);

  std::vector<Entry> entries_;
  std::once_flag opened_;
  int file_ = -1;
  std::atomic<int64_t> size_ = 0;
  std::atomic<bool> is_full_ = false;
};

}  // namespace candor::segment
