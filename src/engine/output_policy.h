#pragma once

#include <set>
#include <string>
#include <string_view>

#include "config/config.h"
#include "engine/evaluation.h"
#include "formats/files.h"

namespace candor {

// The rules by which every command writes. Nothing that exists is replaced without --overwrite, an input is never
// replaced, and what is written inside the data is never read as data. Refusals throw Fault: run-exists.
class OutputPolicy {
 public:
  // The files and folders that the flags name, but for the outputs, count as inputs.
  explicit OutputPolicy(const Config& config);

  // Adds an input that no flag names.
  void protect(const Path& input);
  [[nodiscard]] bool is_input(const Path& file) const;

  // Refuses a file that is an input.
  void refuse_input(const Path& file) const;
  // Also refuses one that exists, unless --overwrite is given. Call it for all files before writing the first.
  void claim(const Path& file) const;

  // Refuses a picture in the folder of the image that it is made from, where it would pass for an image or a true mask.
  static void refuse_beside(const Path& picture, const Path& image);

  // Refuses a folder whose files could not be told from the data: an input folder, or one in use inside it.
  void claim_folder(const Path& folder) const;
  // Creates the folder, and marks it as output unless it holds other files. Throws Fault: write-failed.
  void make_folder(const Path& folder) const;

  // Claims all of `files`, and then writes them. A file that already holds the same bytes is in nobody's way.
  void write_files(const Path& folder, const Files& files) const;

 private:
  [[nodiscard]] const Path* data_folder_around(const Path& folder) const;

  bool overwrites_;
  std::set<Path> inputs_;  // canonical, as are the next
  std::set<Path> data_folders_;
};

// `name` followed by `ending`. If the last part would be too long for a file's name, a digest replaces its end.
std::string output_name(const std::string& name, std::string_view ending);

}  // namespace candor
