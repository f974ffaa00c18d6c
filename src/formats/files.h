#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

namespace candor {

using Path = std::filesystem::path;

// The whole file. Throws Fault: file-missing or file-unreadable.
std::string read_file(const Path& path);

// Why `path` could not be opened, from errno: file-missing (with a similar name, if there is one) or file-unreadable.
[[noreturn]] void throw_unreadable(const Path& path, int error_number);
// write-failed, from errno.
[[noreturn]] void throw_unwritable(const Path& path, int error_number);

// Throws Fault: format-too-new.
void require_known_format(const Path& path, int64_t format, int64_t newest_known);

// Creates the folder and its parents. Throws Fault: write-failed.
void make_folder(const Path& path);

// A file that appears whole or not at all, even if the machine stops. Throws Fault: write-failed.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // without commit(), leaves what was there before

  void write(std::string_view bytes);
  // Where the bytes written so far can be read, until commit().
  const Path& flush();
  void commit();

  // Deletes the unfinished files that killed processes left. No other process may be writing to `folder`.
  static void remove_leftovers(const Path& folder);

 private:
  Path path_;
  Path partial_;
  std::FILE* file_ = nullptr;
};

void write_file(const Path& path, std::string_view bytes);

// The hidden name under which a file is written before it becomes `path`. No two calls give the same.
Path partial_path(const Path& path);

// $CANDOR_CACHE, else $XDG_CACHE_HOME/candor, else ~/.cache/candor. It may not exist yet.
Path cache_folder();

// An environment variable, or "" if it is not set.
std::string environment_variable(const char* name);

}  // namespace candor
