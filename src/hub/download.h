#pragma once

#include <cstdint>
#include <string>

#include "hub/hub.h"

namespace candor::hub {

struct Request {
  std::string url;
  std::string token;  // sent to the url's own host and port, and not on to those that it redirects to
  Path target;
  Origin origin;
  FileReader read;  // may be empty
};

struct Reply {
  enum class Outcome : std::uint8_t {
    Saved,
    NotFound,
    Denied,
    ServerError,
    NoConnection,
    Untrusted,
    CutShort,
    WebPage,
    Corrupt
  };

  Outcome outcome = Outcome::Saved;
  std::string detail;
};

// Whether this build has libcurl.
bool can_download();

// Creates `target` only if the whole file arrived, has the checksum that the hub states, and can be read. After a cut,
// or an answer that the server is busy, it tries again up to five times, from where it stopped.
// Throws Fault: write-failed or feature-missing.
Reply download(const Request& request, const DownloadProgress& progress);

}  // namespace candor::hub
