#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor {

// Results that are dear to compute, in one file under cache_folder(). A key must cover all that its value depends on,
// so nothing goes stale. Each entry is a line with its own checksum, appended as it is made: a damaged, missing or
// read-only cache costs only time, and several processes may share one. One thread at a time.
class LineCache {
 public:
  LineCache(const std::string& kind, const std::string& scope);
  LineCache(const LineCache&) = delete;
  LineCache& operator=(const LineCache&) = delete;
  ~LineCache();

  [[nodiscard]] std::optional<Json> find(const std::string& key) const;
  void keep(const std::string& key, const Json& value);

 private:
  std::unordered_map<std::string, std::string> entries_;
  int descriptor_ = -1;
};

}  // namespace candor
