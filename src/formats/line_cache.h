#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor {

// An on-disk cache of expensive results, in one file under cache_folder(). A key must include everything that its value
// depends on. Each entry is an appended line with a checksum, so a damaged, missing or read-only cache costs only time,
// and several processes may share one. Values are read from disk on demand. It is not thread-safe.
class LineCache {
 public:
  // Also evicts caches of this `kind`: those unused for 30 days, and then the oldest until 1 GB is left.
  LineCache(const std::string& kind, const std::string& scope);
  LineCache(const LineCache&) = delete;
  LineCache& operator=(const LineCache&) = delete;
  ~LineCache();

  [[nodiscard]] std::optional<Json> find(const std::string& key) const;
  void keep(const std::string& key, const Json& value);

 private:
  struct Span {
    int64_t offset = 0;
    size_t length = 0;
  };

  std::unordered_map<size_t, Span> lines_;  // keyed by a hash of the key's digest
  int descriptor_ = -1;
};

}  // namespace candor
