#include "formats/unicode.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "diag/linked_library.h"
#include "formats/encoding.h"

namespace candor {
namespace {

const LinkedLibrary kLinked(
    "utf8proc",
    dotted_version((UTF8PROC_VERSION_MAJOR * 10000) + (UTF8PROC_VERSION_MINOR * 100) + UTF8PROC_VERSION_PATCH, 100),
    []() -> std::string { return utf8proc_version(); });

constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ", "\t", "\n", "\r", "\v", "\f", "\u00a0", "\u200b", "\u202f", "\u3000", "\ufeff"});

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

std::string composed(std::string_view text, int more_options) {
  const std::optional<std::string> decoded =
      default_encoding() && !is_utf8(text) ? convert_text(text, default_encoding()->value, kUtf8.value) : std::nullopt;
  if (decoded) text = *decoded;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more_options);
  std::string result;
  while (!text.empty()) {
    const size_t valid = utf8_prefix_size(text);
    utf8proc_uint8_t* mapped = nullptr;
    const auto size = utf8proc_map(bytes_of(text), static_cast<utf8proc_ssize_t>(valid), &mapped, options);
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
    if (size < 0) throw std::bad_alloc();
    result.append(reinterpret_cast<const char*>(mapped), size).append(text.substr(valid, 1));
    text.remove_prefix(std::min(valid + 1, text.size()));
  }
  return result;
}

}  // namespace

std::string normalized(std::string_view text) {
  return std::ranges::all_of(text, is_ascii) ? std::string(text) : composed(text, 0);
}

std::string folded(std::string_view text) {
  text = trimmed(text);
  if (!std::ranges::all_of(text, is_ascii)) return composed(text, UTF8PROC_CASEFOLD);
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  const auto is_visible = [](char byte) { return byte > ' ' && is_ascii(byte); };
  for (size_t before = 0; before != text.size() && !text.empty();) {
    if (is_visible(text.front()) && is_visible(text.back())) break;
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

bool is_utf8(std::string_view bytes) { return utf8_prefix_size(bytes) == bytes.size(); }

void append_utf8(char32_t character, std::string& text) {
  const auto code = static_cast<utf8proc_int32_t>(character);
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : 0xFFFD, bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

size_t utf8_prefix_size(std::string_view bytes) {
  size_t size = 0;
  while (size < bytes.size()) {
    utf8proc_int32_t character = 0;
    const auto step =
        is_ascii(bytes[size]) ? 1 : utf8proc_iterate(bytes_of(bytes) + size, std::ssize(bytes) - size, &character);
    if (step < 0) break;
    size += step;
  }
  return size;
}

std::string with_bytes_escaped(std::string_view name) {
  std::string text;
  while (true) {
    const size_t valid = utf8_prefix_size(name);
    text += name.substr(0, valid);
    if (valid == name.size()) return text;
    text += fmt::format("\\x{:02x}", static_cast<unsigned char>(name[valid]));
    name.remove_prefix(valid + 1);
  }
}

int64_t count_lines(std::string_view text) {
  int64_t lines = 1;
  for (char before = 0; const char byte : text) {
    lines += byte == '\r' || (byte == '\n' && before != '\r') ? 1 : 0;
    before = byte;
  }
  return lines;
}

}  // namespace candor
