#pragma once

#include <set>
#include <string>
#include <string_view>

#include "config/config.h"
#include "engine/eval/evaluation.h"
#include "formats/files.h"

namespace candor {

// The rules for every command's output. An existing file is replaced only with --overwrite, an input is never replaced,
// and output inside the data folder is never read as data. A refusal throws Fault: run-exists.
class OutputPolicy {
 public:
  // Every file and folder that the flags name counts as an input, except for the output options.
  explicit OutputPolicy(const Config& config);

  // Adds an input that no flag names.
  void protect(const Path& input);
  [[nodiscard]] bool is_input(const Path& file) const;

  // Refuses a file that is an input.
  void refuse_input(const Path& file) const;
  // Refuses a file that is an input, or that exists without --overwrite. Call it for all files before writing any.
  void claim(const Path& file) const;

  // Refuses to write `picture` in the folder of its source `image`, where it could be mistaken for an image or a label.
  static void refuse_beside(const Path& picture, const Path& image);

  // Refuses a non-empty folder that is, or is inside, a data folder, because output there could be mistaken for data.
  void claim_folder(const Path& folder) const;
  // Creates the folder, and marks it as output unless it holds other files. Throws Fault: write-failed.
  void make_folder(const Path& folder) const;

  // Claims all of `files`, and then writes them. A file that already holds the same bytes needs no --overwrite.
  void write_files(const Path& folder, const Files& files) const;

 private:
  [[nodiscard]] const Path* data_folder_around(const Path& folder) const;

  bool overwrites_;
  std::set<Path> inputs_;  // both sets hold canonical paths
  std::set<Path> data_folders_;
};

// Returns `name` followed by `ending`. If the file name would be too long, its end is replaced by a digest.
std::string output_name(const std::string& name, std::string_view ending);

}  // namespace candor
