#include "formats/sniff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <ranges>

#include "diag/phrases.h"
#include "formats/csv.h"
#include "formats/junk_files.h"
#include "formats/unicode.h"

namespace candor {
namespace {

// This is a multiple of four, so that it never splits a UTF-16 or UTF-32 code unit.
constexpr std::streamoff kBytesSniffed = 1 << 20;
constexpr size_t kRowsSniffed = 50;
constexpr std::string_view kControlCodes("\0\1\2\3\4\5\6", 7);

std::string bytes_from(const Path& file, std::streamoff offset) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes(kBytesSniffed, '\0');
  stream.seekg(offset).read(bytes.data(), kBytesSniffed);
  bytes.resize(stream.gcount());
  return bytes;
}

}  // namespace

FolderSample sniff(const Path& path) {
  std::error_code error;
  if (std::filesystem::is_regular_file(path, error)) return {.files = {path}};
  FolderSample seen;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    const Path name = entry->path().filename();
    if (is_junk_file(name.native())) continue;
    const Path found = path == "." ? name : entry->path();
    std::error_code broken_link;
    if (entry->is_regular_file(broken_link)) seen.files.push_back(found);
    if (entry->is_directory(broken_link) && !is_output_folder(found)) seen.folders.push_back(found);
  }
  std::ranges::sort(seen.files, {}, &Path::native);
  std::ranges::sort(seen.folders, {}, &Path::native);
  return seen;
}

std::string ends_of_text(const Path& file) {
  std::error_code error;
  const auto size = static_cast<std::streamoff>(std::filesystem::file_size(file, error));
  std::string bytes = bytes_from(file, 0);
  if (!error && size > kBytesSniffed)
    bytes += bytes_from(file, std::max(kBytesSniffed, (size - kBytesSniffed) / 4 * 4));
  return TextFile(file.string(), decode_leniently(bytes), kUtf8).text();
}

std::vector<std::vector<std::string>> first_rows(const Path& file) {
  const TextFile text(file.string(), decode_leniently(bytes_from(file, 0)), kUtf8);
  std::vector<std::string_view> lines = text.line_views();
  lines.resize(std::min(lines.size(), kRowsSniffed));
  const auto most_lines_have = [&](std::string_view letters) {
    return 2 * std::ranges::count_if(lines, [&](auto line) { return line.find_first_of(letters) != line.npos; }) >
           std::ssize(lines);
  };
  if (most_lines_have(kControlCodes)) return {};
  std::vector<std::vector<std::string>> rows;
  if (most_lines_have("\t")) {
    for (const std::string_view line : lines) {  // quotes are not special in a TSV
      rows.emplace_back();
      for (const auto cell : std::views::split(line, '\t')) rows.back().push_back(folded({cell.begin(), cell.end()}));
    }
    return rows;
  }
  try {
    CsvReader reader(text);
    for (auto row = reader.next(); row && rows.size() < kRowsSniffed; row = reader.next()) {
      rows.emplace_back();
      for (const Sourced<std::string>& cell : *row) rows.back().push_back(folded(cell.value));
    }
  } catch (const Fault&) {
    return rows;  // the rows before a stray quote
  }
  return rows;
}

bool is_plain_text(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; });
}

bool is_web_page(std::string_view head) {
  std::string lower(head);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower.find("<html") != std::string::npos || lower.find("<!doctype html") != std::string::npos;
}

Fault several_choices(const Path& folder, std::string_view noun, std::span<const Path> choices) {
  const std::vector<std::string> names(choices.begin(), choices.end());
  return Fault({.code = Code::LayoutUnknown,
                .where = {.file = folder.string()},
                .message = fmt::format("'{}' holds {}: {}", folder.string(), counted(std::ssize(names), noun),
                                       quoted_list(names, 8)),
                .fix = fmt::format("name one of them in place of '{}'", folder.string())});
}

}  // namespace candor
