#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/files.h"

namespace candor::weights {

// Writes an uncompressed zip64 archive sequentially, which libzip cannot do because it seeks.
// Each record is aligned to 64 bytes, for torch.load(mmap=True). Throws Fault: write-failed.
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
