#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/files.h"

namespace candor::weights {

// Writes an uncompressed zip64 archive from front to back, which libzip cannot: it seeks. Each record starts on a
// multiple of 64 bytes, for torch.load(mmap=True). Throws Fault: write-failed.
class ZipWriter {
 public:
  explicit ZipWriter(const Path& path) : file_(path) {}

  void add(std::string_view name, std::string_view bytes);
  void commit();

 private:
  AtomicFile file_;
  std::string index_;
  uint64_t records_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace candor::weights
