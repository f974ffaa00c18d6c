#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor {

// Results that are dear to compute, in one file under cache_folder(). A key must cover all that its value depends on,
// so nothing goes stale. Each entry is a line with its own checksum, appended as it is made: a damaged, missing or
// read-only cache costs only time, and several processes may share one. Values stay on disk. One thread at a time.
class LineCache {
 public:
  // Deletes the caches of that kind that were not opened for 30 days, and then the oldest until 1 GB is left.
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

  std::unordered_map<size_t, Span> lines_;  // by a hash of the key's digest
  int descriptor_ = -1;
};

}  // namespace candor
