#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "media/raw_image.h"

namespace candor::media {

// An HDF5 file whose datasets are stacks of images: [N, H, W], [N, C, H, W], or [N, H, W, C] with C up to 4.
// It reads one row at a time and caches none. It is thread-safe, and its functions throw Fault.
class ArrayFile {
 public:
  virtual ~ArrayFile() = default;

  // Returns the names of everything in the root group.
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  [[nodiscard]] virtual int64_t rows(const std::string& name) const = 0;
  [[nodiscard]] virtual RawImage read(const std::string& name, int64_t row) const = 0;
};

std::shared_ptr<const ArrayFile> open_arrays(const Path& path);

struct ArrayToWrite {
  std::string name;
  std::vector<int64_t> shape;
  std::function<std::vector<float>(int64_t row)> row;
};

// Writes float32 datasets a row at a time, atomically. Throws Fault: write-failed, and whatever `row` throws.
void write_arrays(const Path& path, std::span<const ArrayToWrite> arrays);

}  // namespace candor::media
