#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "formats/files.h"

namespace candor::media {

struct Records {
  struct Record {
    std::string_view key;
    std::string_view value;
  };

  std::vector<Record> all;            // in the order of their keys
  std::shared_ptr<const void> owner;  // keeps the file mapped
};

// `path` is an LMDB's folder or its data.mdb. It takes no lock, so nothing is written to the folder.
// Throws Fault: sample-missing, sample-unreadable, sample-truncated or feature-missing.
Records read_lmdb(const Path& path);

}  // namespace candor::media
