#include "media/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "media/faults.h"

namespace candor::media {
namespace {

int64_t size_of(int descriptor, const Path& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) throw cannot_open(path, errno);
  if (!S_ISREG(status.st_mode)) {
    throw fault_at(Code::SampleUnreadable, {path}, "is not a file",
                   S_ISDIR(status.st_mode) ? "it is a folder" : "it is a pipe or a device");
  }
  if (status.st_size == 0) throw cut_short({path}, "it is empty");
  return status.st_size;
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe waits for a writer.
InputFile::InputFile(Path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) throw cannot_open(path_, errno);
  try {
    size_ = size_of(descriptor_, path_);
  } catch (...) {
    ::close(descriptor_);
    throw;
  }
}

InputFile::~InputFile() { ::close(descriptor_); }

std::string InputFile::bytes_at(int64_t offset, int64_t count) const {
  std::string bytes(std::clamp<int64_t>(size_ - offset, 0, count), '\0');
  const int64_t read = read_at(offset, bytes);
  if (read < 0) throw cannot_open(path_, static_cast<int>(-read));
  bytes.resize(read);
  return bytes;
}

int64_t InputFile::read_at(int64_t offset, std::span<char> out) const noexcept {
  const int64_t wanted = std::min<int64_t>(std::ssize(out), size_ - offset);
  int64_t done = 0;
  while (done < wanted) {
    const ssize_t count = ::pread(descriptor_, out.data() + done, wanted - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -errno;
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

uint64_t little_endian(std::string_view bytes) { return big_endian(std::string(bytes.rbegin(), bytes.rend())); }

}  // namespace candor::media
