#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "diag/finding.h"
#include "formats/files.h"

namespace candor::media {

// The location of an image or a clip: a file, or one row of a file.
struct Place {
  Path file;
  std::string part;  // such as "row 3 of 'video'"

  // Returns text such as "'a.jpg'" or "row 3 of 'video' in 'a.hdf5'".
  [[nodiscard]] std::string text() const;
};

// Returns a Fault whose message is the place followed by `predicate`. An empty `fix` asks for a good copy.
Fault fault_at(Code code, const Place& place, std::string_view predicate, std::string cause, std::string fix = "");

Fault cut_short(const Place& place, std::string cause);
// Returns the Fault for an errno: sample-missing or sample-unreadable.
Fault cannot_open(const Path& path, int error_number);
// Reports content that is not `expected` ("a video"). It says what the content is, if its first bytes, `head`, show it.
Fault wrong_content(const Place& place, std::string_view expected, std::string_view head);
Fault changed_since_inspection(const Path& path, int64_t frames_then, int64_t frames_now);
Fault needs_library(const Path& path, std::string_view library);

}  // namespace candor::media
