#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "diag/finding.h"
#include "formats/text_file.h"

// The limits on text. docs/limits.md lists them with those of weights and media.
namespace candor {

constexpr int64_t kMostTextBytes = 4'000'000'000;
constexpr int64_t kMostTextLines = 200'000'000;  // indented JSON has a line for each number
constexpr int64_t kMostXmlBytes = 16'000'000;
constexpr int64_t kMostSettingsBytes = 1'000'000;
constexpr int kDeepestNesting = 200;

constexpr int64_t kMostListLines = 20'000'000;
constexpr int64_t kMostListLineBytes = 4'000'000;
constexpr int64_t kMostRowCells = 100'000;

Fault beyond_limit(Origin where, std::string message, std::string fix);
Fault nested_too_deep(Origin where, std::string_view format);

// The bytes of a file or a pipe that should hold text, in any encoding. Of one that is too large or plainly no text it
// reads only the start. Throws Fault: file-missing, file-unreadable, file-malformed or limit-exceeded.
std::string read_text_bytes(const Path& path, int64_t most_bytes = kMostTextBytes);
// The same, of TOML or YAML, which are UTF-8 by their own rules.
TextFile read_settings_text(const Path& path);
Fault not_text(const std::string& name);

// For a list or a table, whose every line becomes an object. Throws Fault: limit-exceeded.
void require_list_within_limits(const TextFile& file);

// Where JSON or TOML first nests deeper than kDeepestNesting, or npos. Libraries copy and free their trees by
// recursion, so this must be asked before they parse.
size_t find_deep_nesting(std::string_view text);

}  // namespace candor
