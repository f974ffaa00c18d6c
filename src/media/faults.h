#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "diag/finding.h"
#include "formats/files.h"

namespace candor::media {

// A file, or one row of it.
struct Place {
  Path file;
  std::string part;  // as "row 3 of 'video'"

  // "'a.jpg'", "row 3 of 'video' in 'a.hdf5'".
  [[nodiscard]] std::string text() const;
};

// `predicate` follows the name of the place in the message. An empty `fix` asks for a good copy.
Fault fault_at(Code code, const Place& place, std::string_view predicate, std::string cause, std::string fix = "");

Fault cut_short(const Place& place, std::string cause);
// sample-missing or sample-unreadable, from errno.
Fault cannot_open(const Path& path, int error_number);
// For content that starts with `head` and is not `expected` ("a video"). Says what it is instead, if that shows.
Fault wrong_content(const Place& place, std::string_view expected, std::string_view head);
Fault changed_since_inspection(const Path& path, int64_t frames_then, int64_t frames_now);
Fault needs_library(const Path& path, std::string_view library);

}  // namespace candor::media
