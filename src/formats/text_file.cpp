#include "formats/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "diag/finding.h"
#include "formats/limits.h"
#include "formats/unicode.h"

namespace candor {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBlockBytes = 128;
constexpr std::string_view kByteOrderMark = "\ufeff";
// Bytes 0x80 to 0x9F. Every other byte is its own code point.
constexpr std::u16string_view kWindows1252 = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
static_assert(kWindows1252.size() == 32);

std::string from_wide(std::string_view bytes, size_t unit_bytes, bool is_big_endian) {
  const auto unit_at = [&](size_t offset) {
    char32_t unit = 0;
    for (size_t i = 0; i < unit_bytes && offset + unit_bytes <= bytes.size(); ++i) {
      unit = unit << 8 | static_cast<unsigned char>(bytes[offset + (is_big_endian ? i : unit_bytes - 1 - i)]);
    }
    return unit;
  };
  std::string text;
  for (size_t offset = 0; offset + unit_bytes <= bytes.size(); offset += unit_bytes) {
    char32_t character = unit_at(offset);
    if (unit_bytes == 2 && character >> 10 == 0xD800 >> 10 && unit_at(offset + 2) >> 10 == 0xDC00 >> 10) {
      offset += 2;
      character = 0x10000 + ((character & 0x3FF) << 10) + (unit_at(offset) & 0x3FF);
    }
    append_utf8(character, text);
  }
  if (bytes.size() % unit_bytes != 0) text += "\ufffd";
  return text;
}

// "" unless `bytes` are UTF-16 or UTF-32. With no mark, the zero bytes of the first two letters tell.
std::string from_wide(std::string_view bytes) {
  std::string start(bytes.substr(0, 4));
  if (start == "\xFF\xFE\0\0"sv) return from_wide(bytes, 4, false);
  if (start == "\0\0\xFE\xFF"sv) return from_wide(bytes, 4, true);
  if (start.starts_with("\xFF\xFE")) return from_wide(bytes, 2, false);
  if (start.starts_with("\xFE\xFF")) return from_wide(bytes, 2, true);
  std::ranges::replace_if(start, [](char byte) { return byte != '\0'; }, 'x');
  if (start == "x\0x\0"sv || start == "\0x\0x"sv) return from_wide(bytes, 2, start.front() == '\0');
  return "";
}

void append_line(std::string_view bytes, std::string& text) {
  if (is_utf8(bytes)) {
    text += bytes;
    return;
  }
  for (const unsigned char byte : bytes) {
    append_utf8(byte >= 0x80 && byte < 0xA0 ? kWindows1252[byte - 0x80] : byte, text);
  }
}

int64_t lines_in(std::string_view bytes) {
  int64_t lines = 1;
  for (char before = 0; const char byte : bytes) {
    lines += byte == '\r' || (byte == '\n' && before != '\r') ? 1 : 0;
    before = byte;
  }
  return lines;
}

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

TextFile::TextFile(std::string name, std::string_view bytes) : name_(std::move(name)) {
  const std::string narrowed = from_wide(bytes);
  if (!narrowed.empty()) bytes = narrowed;
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  if (bytes.ends_with('\x1A')) bytes.remove_suffix(1);  // DOS's end-of-file mark

  const int64_t lines = lines_in(bytes);
  if (lines > kMostTextLines) {
    throw beyond_limit({.file = name_},
                       fmt::format("'{}' has {} lines, and a text may have {}", name_, lines, kMostTextLines),
                       "save it without blank lines or indentation");
  }
  line_starts_.reserve(lines);
  text_.reserve(bytes.size());
  while (true) {
    line_starts_.push_back(text_.size());
    const size_t size = std::ranges::find_if(bytes, [](char c) { return c == '\n' || c == '\r'; }) - bytes.begin();
    append_line(bytes.substr(0, size), text_);
    bytes.remove_prefix(size);
    if (bytes.empty()) break;
    bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : 1);
    text_ += '\n';
  }
  for (size_t offset = 0, characters = 0; offset <= text_.size(); offset += kBlockBytes) {
    characters_before_block_.push_back(characters);
    characters += characters_in(std::string_view(text_).substr(offset, kBlockBytes));
  }
}

TextFile TextFile::read(const Path& path) {
  TextFile file(path.string(), read_text_bytes(path));
  file.require_text();
  return file;
}

void TextFile::require_text() const {
  if (text_.find('\0') != std::string::npos) throw not_text(name_);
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
