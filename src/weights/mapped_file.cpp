#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "diag/finding.h"
#include "weights/readers.h"

namespace candor::weights {

SharedBytes map_file(const Path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw_unreadable(path, errno);
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* open) { ::close(*open); });
  struct stat facts{};
  if (::fstat(descriptor, &facts) != 0) throw_unreadable(path, errno);
  if (S_ISDIR(facts.st_mode)) throw_unreadable(path, EISDIR);
  if (!S_ISREG(facts.st_mode)) throw Malformed("is a pipe or a device", "", "save the weights to a file first");
  const auto size = static_cast<size_t>(facts.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) throw_unreadable(path, errno);
  return {{static_cast<const char*>(start), size}, {start, [size](void* mapped) { ::munmap(mapped, size); }}};
}

void throw_malformed(const Path& path, const Malformed& malformed) {
  throw Fault({.code = malformed.is_beyond_limit ? Code::LimitExceeded : Code::FileMalformed,
               .where = {.file = path.string()},
               .message = fmt::format("'{}' {}", path.string(), malformed.what()),
               .cause = malformed.cause,
               .fix = malformed.fix});
}

}  // namespace candor::weights
