#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"
#include "formats/paths.h"

// Quick looks at data, to tell what kind it is. What can't be read looks empty: the check that follows says why.
namespace candor {

// Each in order of name, without litter and without candor's own runs.
struct Glance {
  std::vector<Path> files;
  std::vector<Path> folders;
};

// Of a file, that file alone.
Glance glance_at(const Path& path);

// Up to a megabyte from each end, as TextFile::text() gives it.
std::string ends_of_text(const Path& file);
// The cells of the first rows of a TSV or CSV file, trimmed and folded. None of a binary file.
std::vector<std::vector<std::string>> first_rows(const Path& file);

// layout-unknown, for a folder with several of `noun` where one is needed.
Fault several_choices(const Path& folder, std::string_view noun, std::span<const Path> choices);

}  // namespace candor
