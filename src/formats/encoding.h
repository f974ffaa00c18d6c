#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"

namespace candor {

// Text is UTF-8, unless a byte order mark, its format or --encoding says otherwise. iconv converts it.

// The iconv name of an encoding, with the flag or the location that specified it.
using Encoding = Sourced<std::string>;

inline const Encoding kUtf8{"UTF-8", {}};

// Sets the default encoding, from --encoding, for all text that this process reads.
// No other thread may be reading text meanwhile. Throws Fault: usage, if there is no such encoding.
void set_default_encoding(const std::optional<Encoding>& encoding);
const std::optional<Encoding>& default_encoding();

// Decodes `bytes` to UTF-8. A byte order mark takes precedence, then `stated` (the format's own encoding), then the
// default. Throws Fault: encoding-unknown, which names the line of `file`.
std::string decode_text(const std::string& file, std::string_view bytes, const std::optional<Encoding>& stated = {});

// Decodes part of a file for sniffing. Each invalid byte becomes U+FFFD.
std::string decode_leniently(std::string_view bytes);

// Converts between two encodings. Returns nullopt unless all of `bytes` can be converted.
std::optional<std::string> convert_text(std::string_view bytes, const std::string& from, const std::string& to);

// Returns and clears the warnings about files that were read in the default encoding but are valid UTF-8.
std::vector<Finding> take_encoding_warnings();

}  // namespace candor
