#pragma once

#include <string>
#include <string_view>

// Compares names as people read them. All of these keep bytes that are not UTF-8 as they are.
namespace candor {

// NFC: macOS stores "é" as two characters, and other systems as one.
std::string normalized(std::string_view text);
// Trimmed, case-folded and in NFC.
std::string folded(std::string_view text);
// Without the spaces at either end, the no-break and zero-width ones included.
std::string_view trimmed(std::string_view text);

bool is_utf8(std::string_view bytes);
// A character that Unicode does not allow becomes U+FFFD.
void append_utf8(char32_t character, std::string& text);

}  // namespace candor
