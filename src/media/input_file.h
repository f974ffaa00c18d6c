#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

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

  // Returns fewer than `count` bytes only at the end of the file.
  [[nodiscard]] std::string bytes_at(int64_t offset, int64_t count) const;
  // Returns enough of the first bytes to detect the format.
  [[nodiscard]] std::string head() const { return bytes_at(0, 1024); }
  // Returns the number of bytes read, or -errno. It does not throw, so C callbacks can use it.
  [[nodiscard]] int64_t read_at(int64_t offset, std::span<char> out) const noexcept;

 private:
  Path path_;
  int descriptor_;
  int64_t size_ = 0;
};

// These read all of `bytes`, at most 8, as one unsigned integer.
uint64_t big_endian(std::string_view bytes);
uint64_t little_endian(std::string_view bytes);

}  // namespace candor::media
