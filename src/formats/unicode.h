#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Compares names as people read them. A file name that is not UTF-8 is read in the encoding of --encoding; failing
// that, its bytes are kept as they are.
namespace candor {

// NFC: macOS stores "é" as two characters, and other systems as one.
std::string normalized(std::string_view text);
// Trimmed, case-folded and in NFC.
std::string folded(std::string_view text);
// Without the spaces at either end, the no-break and zero-width ones included.
std::string_view trimmed(std::string_view text);

bool is_utf8(std::string_view bytes);
// The number of bytes before the first that is not UTF-8.
size_t utf8_prefix_size(std::string_view bytes);

// Valid UTF-8, for a file name that need not be: each stray byte is written as \xNN.
std::string with_bytes_escaped(std::string_view name);

// Lines end in LF, CRLF or CR.
int64_t count_lines(std::string_view text);
// A character that Unicode does not allow becomes U+FFFD.
void append_utf8(char32_t character, std::string& text);

}  // namespace candor
