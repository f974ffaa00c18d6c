#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"

namespace candor {

// Text is UTF-8, unless a byte order mark, its format or --encoding says otherwise. iconv converts it.

// Any name that iconv knows, and the flag or the place that gives it.
using Encoding = Sourced<std::string>;

inline const Encoding kUtf8{"UTF-8", {}};

// Makes `encoding`, the value of --encoding, that of every text that this process reads. Call it while no other
// thread reads any. Throws Fault: usage, if there is no such encoding.
void set_default_encoding(const std::optional<Encoding>& encoding);
const std::optional<Encoding>& default_encoding();

// `bytes` as UTF-8. A byte order mark outranks `stated`, the format's own encoding, and that outranks the default.
// Throws Fault: encoding-unknown, which names the line of `file`.
std::string decode_text(const std::string& file, std::string_view bytes, const std::optional<Encoding>& stated = {});

// For a quick look at a part of a file: each byte that can't be decoded becomes U+FFFD.
std::string decode_leniently(std::string_view bytes);

// Nothing unless all of `bytes` can be converted.
std::optional<std::string> convert_text(std::string_view bytes, const std::string& from, const std::string& to);

// Warnings, not yet taken, about files that were read in the default encoding though they are valid UTF-8.
std::vector<Finding> take_encoding_warnings();

}  // namespace candor
