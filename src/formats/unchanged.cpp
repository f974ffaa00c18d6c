#include "formats/unchanged.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>

#include "diag/finding.h"

namespace candor {
namespace {

std::atomic<int64_t> start_of_check = 0;
std::mutex passed_mutex;
std::map<std::string, int64_t> passed_changes;  // for each part, the latest ctime at which it was found unchanged

int64_t nanoseconds_in(const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

[[noreturn]] void throw_changed(const Path& file, std::string_view how, std::string cause = "") {
  throw Fault({.code = Code::SampleChanged,
               .where = {.file = file.string()},
               .message = fmt::format("'{}' {} since it was checked", file.string(), how),
               .cause = std::move(cause),
               .fix = "put it back and pass --resume; to train on the data as it is now, start a new run with this "
                      "one as --pretrain-path"});
}

}  // namespace

void note_start_of_check() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  start_of_check = nanoseconds_in(now);
}

void require_unchanged(const Path& file, const std::function<bool()>& is_as_checked, std::string_view part) {
  if (start_of_check == 0) return;
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) throw_changed(file, "has gone");
    return;  // the file's reader reports any other error
  }
  const int64_t change = nanoseconds_in(status.st_ctim);
  if (change <= start_of_check) return;
  if (!is_as_checked) {
    // Both times must be newer: a new link or owner changes only ctime, and a wrong clock only mtime.
    if (nanoseconds_in(status.st_mtim) > start_of_check) throw_changed(file, "has been written to");
    return;
  }
  const std::string key = part.empty() ? file.string() : std::string(part);
  if (const std::scoped_lock lock(passed_mutex); change <= passed_changes[key]) return;
  bool is_the_same = false;
  try {
    is_the_same = is_as_checked();
  } catch (const Fault& fault) {
    throw_changed(file, "has changed", fmt::format("now {}", fault.what()));
  }
  if (!is_the_same) throw_changed(file, "has changed");
  const std::scoped_lock lock(passed_mutex);
  passed_changes[key] = std::max(passed_changes[key], change);
}

}  // namespace candor
