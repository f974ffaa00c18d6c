#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"
#include "formats/paths.h"

// Cheap probes that detect the kind of data. Unreadable input looks empty here, and the later check reports why.
namespace candor {

// A folder's entries, sorted by name, without junk files and candor's own output.
struct FolderSample {
  std::vector<Path> files;
  std::vector<Path> folders;
};

// Lists a folder. If `path` is a file, the result holds only that file.
FolderSample sniff(const Path& path);

// Returns up to a megabyte from each end of a file, normalised as TextFile::text() is.
std::string ends_of_text(const Path& file);
// Returns the first rows of a TSV or CSV file, with each cell trimmed and case-folded. A binary file has no rows.
std::vector<std::vector<std::string>> first_rows(const Path& file);

// These tell from its first bytes what a file holds in place of the binary data that was expected.
bool is_plain_text(std::string_view head);
bool is_web_page(std::string_view head);

// Returns the layout-unknown Fault for a folder that holds several of `noun` where one is needed.
Fault several_choices(const Path& folder, std::string_view noun, std::span<const Path> choices);

}  // namespace candor
