#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Unicode helpers for comparing names. A file name that is not UTF-8 is decoded with --encoding.
// If that fails, its bytes are kept as they are.
namespace candor {

// Converts to NFC, because macOS stores "é" as two characters and other systems as one.
std::string normalized(std::string_view text);
// Trims, case-folds and converts to NFC.
std::string folded(std::string_view text);
// Removes whitespace from both ends, including no-break and zero-width spaces.
std::string_view trimmed(std::string_view text);

bool is_utf8(std::string_view bytes);
// Returns the length in bytes of the longest prefix that is valid UTF-8.
size_t utf8_prefix_size(std::string_view bytes);

// Makes a file name valid UTF-8 by writing each invalid byte as \xNN.
std::string with_bytes_escaped(std::string_view name);

// Lines end in LF, CRLF or CR.
int64_t count_lines(std::string_view text);
// An invalid code point becomes U+FFFD.
void append_utf8(char32_t character, std::string& text);

}  // namespace candor
