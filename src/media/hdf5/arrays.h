#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "media/raster.h"

namespace candor::media {

// An HDF5 file whose data sets are stacks of pictures: [N, H, W], [N, C, H, W], or [N, H, W, C] with C up to 4.
// It is read a row at a time, and holds on to none. Any thread may call it. Its functions throw Fault.
class ArrayFile {
 public:
  virtual ~ArrayFile() = default;

  // Of all that lies at the root.
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  [[nodiscard]] virtual int64_t rows(const std::string& name) const = 0;
  [[nodiscard]] virtual Raster read(const std::string& name, int64_t row) const = 0;
};

std::shared_ptr<const ArrayFile> open_arrays(const Path& path);

struct ArrayToWrite {
  std::string name;
  std::vector<int64_t> shape;
  std::function<std::vector<float>(int64_t row)> row;
};

// As float32, a row at a time. The file appears whole or not at all. Throws Fault: write-failed, and what `row` throws.
void write_arrays(const Path& path, std::span<const ArrayToWrite> arrays);

}  // namespace candor::media
