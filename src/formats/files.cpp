#include "formats/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include "diag/finding.h"
#include "diag/phrases.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartialExtension = ".candor-partial";

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : Path("."); }

std::string fix_for_missing(const Path& path) {
  std::vector<std::string> neighbours;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_of(path), error)) {
    neighbours.push_back(entry.path().filename().string());
  }
  const auto similar = closest(path.filename().string(), neighbours);
  if (!similar || *similar == path.filename()) return "correct the path";
  return fmt::format("did you mean '{}'?", (path.parent_path() / *similar).string());
}

// A rename survives a power cut only after its folder has been synced.
void sync_folder(const Path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

}  // namespace

void throw_unreadable(const Path& path, int error_number) {
  if (error_number == ENOENT || error_number == ENOTDIR) {
    std::error_code error;
    throw Fault({.code = Code::FileMissing,
                 .where = {.file = path.string()},
                 .message = fmt::format("'{}' does not exist", path.string()),
                 .cause = fs::is_symlink(path, error) ? "it is a link to something that is gone" : "",
                 .fix = fix_for_missing(path)});
  }
  throw Fault({.code = Code::FileUnreadable,
               .where = {.file = path.string()},
               .message = fmt::format("'{}' cannot be read", path.string()),
               .cause = error_text(error_number),
               .fix = error_number == EISDIR ? "name a file, not a folder" : "check its permissions and its disk"});
}

void throw_unwritable(const Path& path, int error_number) {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT;
  std::string fix = is_full ? "free some space on that disk" : "name a place that you can write to";
  if (std::error_code ignored;
      error_number == ENOENT && path.has_parent_path() && !fs::exists(path.parent_path(), ignored))
    fix = fmt::format("make the folder '{}' first", path.parent_path().string());
  throw Fault({.code = Code::WriteFailed,
               .where = {.file = path.string()},
               .message = fmt::format("'{}' cannot be written", path.string()),
               .cause = error_text(error_number),
               .fix = fix});
}

std::string read_file(const Path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) throw_unreadable(path, errno);
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) throw_unreadable(path, errno);
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

void require_known_format(const Path& path, int64_t format, int64_t newest_known) {
  if (format <= newest_known) return;
  throw Fault({.code = Code::FormatTooNew,
               .where = {.file = path.string()},
               .message = fmt::format("'{}' is of format {}, and this candor reads up to {}", path.string(), format,
                                      newest_known),
               .cause = "a later version of candor wrote it",
               .fix = "update candor"});
}

void make_folder(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw_unwritable(path, error.value());
}

Path partial_path(const Path& path) {
  constexpr size_t kMostNameBytes = 128;  // so that the temporary name is legal even if the real one is very long
  static std::atomic<int64_t> count = 0;
  const std::string name = path.filename().string();
  return folder_of(path) / fmt::format(".{}.{}-{}{}", name.size() > kMostNameBytes ? "long" : name, ::getpid(), count++,
                                       kPartialExtension);
}

AtomicFile::AtomicFile(Path path)
    : path_(std::move(path)), partial_(partial_path(path_)), file_(std::fopen(partial_.c_str(), "wbe")) {
  if (file_ == nullptr) throw_unwritable(path_, errno);
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  std::error_code ignored;
  fs::remove(partial_, ignored);
}

void AtomicFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) throw_unwritable(path_, errno);
}

const Path& AtomicFile::flush() {
  if (std::fflush(file_) != 0) throw_unwritable(path_, errno);
  return partial_;
}

void AtomicFile::commit() {
  if (std::fflush(file_) != 0 || ::fsync(::fileno(file_)) != 0) throw_unwritable(path_, errno);
  if (std::fclose(std::exchange(file_, nullptr)) != 0) throw_unwritable(path_, errno);
  if (std::rename(partial_.c_str(), path_.c_str()) != 0) throw_unwritable(path_, errno);
  sync_folder(folder_of(path_));
}

void AtomicFile::remove_leftovers(const Path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == kPartialExtension) fs::remove(entry.path(), ignored);
  }
}

void write_file(const Path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Path cache_folder() {
  if (auto own = environment_variable("CANDOR_CACHE"); !own.empty()) return own;
  if (const auto shared = environment_variable("XDG_CACHE_HOME"); !shared.empty()) return Path(shared) / "candor";
  if (const auto home = environment_variable("HOME"); !home.empty()) return Path(home) / ".cache" / "candor";
  return fs::temp_directory_path() / fmt::format("candor-{}", ::getuid());
}

}  // namespace candor
