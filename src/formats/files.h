#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

namespace candor {

using Path = std::filesystem::path;

// Reads a whole file. Throws Fault: file-missing or file-unreadable.
std::string read_file(const Path& path);

// Throws the Fault for an errno: file-missing (suggesting a similar name, if there is one) or file-unreadable.
[[noreturn]] void throw_unreadable(const Path& path, int error_number);
// Throws Fault: write-failed, with the errno as its cause.
[[noreturn]] void throw_unwritable(const Path& path, int error_number);

// Throws Fault: format-too-new.
void require_known_format(const Path& path, int64_t format, int64_t newest_known);

// Creates the folder and its parents. Throws Fault: write-failed.
void make_folder(const Path& path);

// Writes a file atomically: it appears whole or not at all, even after a power cut. Throws Fault: write-failed.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // without commit(), any existing file is left as it was

  void write(std::string_view bytes);
  // Flushes, and returns the path of the temporary file, which can be read until commit().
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

// Returns a unique hidden name for a temporary file that will be renamed to `path`.
Path partial_path(const Path& path);

// Returns $CANDOR_CACHE, else $XDG_CACHE_HOME/candor, else ~/.cache/candor. The folder may not exist yet.
Path cache_folder();

// Returns "" if the variable is not set.
std::string environment_variable(const char* name);

}  // namespace candor
