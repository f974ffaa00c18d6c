#include "formats/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "diag/finding.h"
#include "formats/limits.h"
#include "formats/unicode.h"

namespace candor {
namespace {

constexpr size_t kBlockBytes = 128;
constexpr std::string_view kByteOrderMark = "\ufeff";

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

TextFile::TextFile(std::string name, std::string_view bytes, const std::optional<Encoding>& stated)
    : name_(std::move(name)), text_(decode_text(name_, bytes, stated)) {
  bytes = text_;
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  if (bytes.ends_with('\x1A')) bytes.remove_suffix(1);  // DOS's end-of-file mark

  const int64_t lines = count_lines(bytes);
  if (lines > kMostTextLines) {
    throw beyond_limit({.file = name_},
                       fmt::format("'{}' has {} lines, and a text may have {}", name_, lines, kMostTextLines),
                       "save it without blank lines or indentation");
  }
  line_starts_.reserve(lines);
  size_t end = 0;  // the text only shrinks, so it is rewritten in place
  while (true) {
    line_starts_.push_back(end);
    const size_t size = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; }) - bytes.begin();
    std::memmove(&text_[end], bytes.data(), size);
    end += size;
    bytes.remove_prefix(size);
    if (bytes.empty()) break;
    bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : 1);
    text_[end++] = '\n';
  }
  text_.resize(end);
  for (size_t offset = 0, characters = 0; offset <= text_.size(); offset += kBlockBytes) {
    characters_before_block_.push_back(characters);
    characters += characters_in(std::string_view(text_).substr(offset, kBlockBytes));
  }
}

TextFile TextFile::read(const Path& path) { return of_bytes(path.string(), read_text_bytes(path)); }

TextFile TextFile::of_bytes(std::string name, std::string_view bytes, const std::optional<Encoding>& stated) {
  try {
    TextFile file(std::move(name), bytes, stated);
    if (file.text_.find('\0') != std::string::npos) throw not_text(file.name_);
    return file;
  } catch (const Fault& fault) {
    // A binary file, such as an image, is reported as that, since no --encoding would help.
    if (fault.finding().code == Code::EncodingUnknown && decode_leniently(bytes).find('\0') != std::string::npos)
      throw not_text(fault.finding().where.file);
    throw;
  }
}

std::vector<Sourced<std::string>> TextFile::lines() const {
  std::vector<Sourced<std::string>> result;
  for (const std::string_view view : line_views()) result.push_back(sourced(view));
  return result;
}

std::vector<std::string_view> TextFile::line_views() const {
  require_list_within_limits(*this);
  std::vector<std::string_view> views;
  for (int number = 1; std::cmp_less_equal(number, line_starts_.size()); ++number) {
    if (const std::string_view view = trimmed(line(number)); !view.empty()) views.push_back(view);
  }
  return views;
}

std::string_view TextFile::line(int number) const {
  if (number < 1 || std::cmp_greater(number, line_starts_.size())) return "";
  const size_t start = line_starts_[number - 1];
  const size_t end = std::cmp_equal(number, line_starts_.size()) ? text_.size() : line_starts_[number] - 1;
  return std::string_view(text_).substr(start, end - start);
}

Origin TextFile::origin_of(std::string_view part) const {
  const size_t offset = part.data() - text_.data();
  const auto number = static_cast<int>(std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin());
  const size_t line_start = line_starts_[number - 1];
  const size_t end = std::min(offset + part.size(), line_start + line(number).size());
  const size_t before = characters_before(offset);
  return {.file = name_,
          .line = number,
          .column = static_cast<int>(before - characters_before(line_start)) + 1,
          .length = static_cast<int>(characters_before(end) - before)};
}

size_t TextFile::characters_before(size_t offset) const {
  const size_t block = offset / kBlockBytes;
  return characters_before_block_[block] +
         characters_in(std::string_view(text_).substr(block * kBlockBytes, offset % kBlockBytes));
}

}  // namespace candor
