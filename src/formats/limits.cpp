#include "formats/limits.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <utility>
#include <vector>

#include "diag/phrases.h"

namespace candor {
namespace {

// UTF-16 and UTF-32 text has zero bytes too, but never four aligned ones in a row.
bool has_zero_word(std::string_view bytes) {
  constexpr std::string_view kWord("\0\0\0\0", 4);
  for (size_t at = bytes.find(kWord); at != std::string_view::npos; at = bytes.find(kWord, at + 1)) {
    if (at % kWord.size() == 0) return true;
  }
  return false;
}

// Returns the offset of the last character of the string that opens at `start`.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const size_t width = text.substr(start).starts_with(triple) ? 3 : 1;
  for (size_t at = start + width; at < text.size(); at += quote == '"' && text[at] == '\\' ? 2 : 1) {
    if (width == 1 && text[at] == quote) return at;
    if (text.substr(at).starts_with(triple)) return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
  }
  return text.size();
}

}  // namespace

Fault beyond_limit(Origin where, std::string message, std::string fix) {
  return Fault(
      {.code = Code::LimitExceeded, .where = std::move(where), .message = std::move(message), .fix = std::move(fix)});
}

Fault nested_too_deep(Origin where, std::string_view format) {
  return beyond_limit(std::move(where),
                      fmt::format("the {} is nested more than {} levels deep", format, kDeepestNesting),
                      "close the levels above this one, or name the right file");
}

Fault not_text(const std::string& name) {
  return Fault({.code = Code::FileMalformed,
                .where = {.file = name},
                .message = fmt::format("'{}' is not a text file", name),
                .cause = "it holds zero bytes",
                .fix = "name a text file; if this one is UTF-16 with no byte order mark, pass --encoding UTF-16LE"});
}

std::string read_text_bytes(const Path& path, int64_t most_bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat facts{};
  if (!file || ::fstat(::fileno(file.get()), &facts) != 0) throw_unreadable(path, errno);
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (std::feof(file.get()) == 0) {
    const std::string_view block(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw_unreadable(path, errno);
    if (bytes.empty() && has_zero_word(block)) throw not_text(path.string());
    if (std::max<int64_t>(facts.st_size, std::ssize(bytes) + std::ssize(block)) > most_bytes) {
      throw beyond_limit(
          {.file = path.string()},
          fmt::format("'{}' has more than the {} that such a file may have", path.string(), bytes_text(most_bytes)),
          "name the right file, or make this one smaller");
    }
    bytes.reserve(facts.st_size);
    bytes += block;
  }
  return bytes;
}

TextFile read_settings_text(const Path& path) {
  return TextFile::of_bytes(path.string(), read_text_bytes(path, kMostSettingsBytes), kUtf8);
}

void require_list_within_limits(const TextFile& file) {
  const std::string_view text = file.text();
  int number = 1;
  for (size_t start = 0; start < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', start), text.size());
    if (number > kMostListLines) {
      throw beyond_limit(
          {.file = file.name()},
          fmt::format("'{}' has more than the {} lines that a list or a table may have", file.name(), kMostListLines),
          "use a part of it");
    }
    if (std::cmp_greater(end - start, kMostListLineBytes)) {
      throw beyond_limit({.file = file.name(), .line = number},
                         fmt::format("this line has {}, and that of a list or a table may have {}",
                                     bytes_text(static_cast<int64_t>(end - start)), bytes_text(kMostListLineBytes)),
                         "put each entry on a line of its own, or name the right file");
    }
    start = end + 1;
  }
}

size_t find_deep_nesting(std::string_view text) {
  std::vector<int> open = {0};  // the depth inside each bracket
  int depth = 0;                // each part of a dotted key counts as a level
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') at = end_of_string(text, at);
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter == '.') ++depth;
    if (letter == '[' || letter == '{') open.push_back(++depth);
    if ((letter == ']' || letter == '}') && open.size() > 1) open.pop_back();
    if (letter == ']' || letter == '}' || letter == ',' || letter == '\n') depth = open.back();
    if (depth > kDeepestNesting) return at;
  }
  return std::string_view::npos;
}

}  // namespace candor
