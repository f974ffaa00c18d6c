#include "engine/line_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "formats/digest.h"
#include "formats/json.h"

namespace candor {
namespace {

constexpr int kCacheFormat = 1;
constexpr size_t kDigestLength = 32;

std::string digest_of(std::string_view text) { return Digest().add(text).hex(); }

}  // namespace

// A line is the checksum of the rest, the key's digest, and the value.
LineCache::LineCache(const std::string& kind, const std::string& scope) {
  const Path path = cache_folder() / fmt::format("{}-{}", kind, kCacheFormat) / digest_of(scope);
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.size() <= 2 * kDigestLength || !line.starts_with(digest_of(line.substr(kDigestLength)))) continue;
    entries_[line.substr(kDigestLength, kDigestLength)] = line.substr(2 * kDigestLength);
  }
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  descriptor_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

LineCache::~LineCache() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::optional<Json> LineCache::find(const std::string& key) const {
  const auto found = entries_.find(digest_of(key));
  if (found == entries_.end()) return std::nullopt;
  return std::make_optional<Json>(Json::parse(found->second));
}

void LineCache::keep(const std::string& key, const Json& value) {
  const std::string entry = digest_of(key) + json_text(value);
  entries_[entry.substr(0, kDigestLength)] = entry.substr(kDigestLength);
  // The break comes first, so that a line left unfinished by a killed process can't spoil this one.
  const std::string line = "\n" + digest_of(entry) + entry;
  if (descriptor_ >= 0 && ::write(descriptor_, line.data(), line.size()) < 0) ::close(std::exchange(descriptor_, -1));
}

}  // namespace candor
