#pragma once

#include <optional>
#include <string>

#include "diag/finding.h"
#include "formats/text_file.h"

namespace candor {

// For prose, which unlike names is spoilt by a wrong encoding. `encoding` is a name that iconv knows, and came from a
// flag. With none, the bytes must be Unicode or look like Windows-1252, which gets a note.
// Throws Fault: encoding-unknown, file-malformed, or usage if there is no such encoding.
TextFile decode_text(const std::string& name, std::string_view bytes,
                     const std::optional<Sourced<std::string>>& encoding, Findings& findings);

}  // namespace candor
