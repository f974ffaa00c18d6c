#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "formats/files.h"

namespace candor::media {

// A regular file, open for reading. Throws Fault: sample-missing, sample-unreadable, or sample-truncated if empty.
class InputFile {
 public:
  explicit InputFile(Path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] int64_t size() const { return size_; }

  // Fewer than `count` only at the end of the file.
  [[nodiscard]] std::string bytes_at(int64_t offset, int64_t count) const;
  // Enough of the start to tell the format.
  [[nodiscard]] std::string head() const { return bytes_at(0, 1024); }
  // For C callbacks: the number of bytes read, or minus errno.
  [[nodiscard]] int64_t read_at(int64_t offset, std::span<char> out) const noexcept;

 private:
  Path path_;
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace candor::media
