#include "formats/line_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "formats/digest.h"
#include "formats/json.h"

namespace candor {
namespace {

constexpr int kCacheFormat = 1;
constexpr size_t kDigestLength = 32;
constexpr std::chrono::days kLongestUnused(30);
constexpr uintmax_t kMostBytesOfAKind = 1'000'000'000;

std::string digest_of(std::string_view text) { return Digest().add(text).hex(); }

size_t slot_of(std::string_view digest) { return std::hash<std::string_view>()(digest); }

// Deleting a cache does no harm to a process that has it open.
void prune_caches(const Path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, Path>> caches;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() != kDigestLength || name.find_first_not_of("0123456789abcdef") != std::string::npos) continue;
    std::error_code gone;
    const uintmax_t bytes = entry->file_size(gone);
    if (!gone) caches.emplace_back(entry->last_write_time(gone), bytes, entry->path());
  }
  std::ranges::sort(caches, std::greater());
  const auto oldest_kept = fs::file_time_type::clock::now() - kLongestUnused;
  for (uintmax_t kept = 0; const auto& [used, bytes, path] : caches) {
    if (used < oldest_kept || kept + bytes > kMostBytesOfAKind) {
      fs::remove(path, error);
    } else {
      kept += bytes;
    }
  }
}

}  // namespace

// Each line holds a checksum of the rest of the line, the key's digest, and the value.
LineCache::LineCache(const std::string& kind, const std::string& scope) {
  const Path path = cache_folder() / fmt::format("{}-{}", kind, kCacheFormat) / digest_of(scope);
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // marks it as used
  prune_caches(path.parent_path());
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  descriptor_ = ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0) descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  std::ifstream file(path);
  int64_t offset = 0;
  for (std::string line; std::getline(file, line); offset += std::ssize(line) + 1) {
    if (line.size() > 2 * kDigestLength)
      lines_[slot_of(std::string_view(line).substr(kDigestLength, kDigestLength))] = {offset, line.size()};
  }
}

LineCache::~LineCache() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::optional<Json> LineCache::find(const std::string& key) const {
  const std::string digest = digest_of(key);
  const auto found = lines_.find(slot_of(digest));
  if (found == lines_.end()) return std::nullopt;
  std::string line(found->second.length, '\0');
  if (::pread(descriptor_, line.data(), line.size(), found->second.offset) != std::ssize(line)) return std::nullopt;
  const std::string_view entry = std::string_view(line).substr(kDigestLength);
  if (!entry.starts_with(digest) || !line.starts_with(digest_of(entry))) return std::nullopt;
  return std::make_optional<Json>(Json::parse(entry.substr(kDigestLength)));
}

void LineCache::keep(const std::string& key, const Json& value) {
  const std::string digest = digest_of(key);
  const std::string entry = digest + json_text(value);
  // The line break comes first, so that a line left unfinished by a killed process cannot corrupt this one.
  const std::string line = "\n" + digest_of(entry) + entry;
  if (::write(descriptor_, line.data(), line.size()) != std::ssize(line)) return;
  lines_[slot_of(digest)] = {::lseek(descriptor_, 0, SEEK_CUR) - std::ssize(line) + 1, line.size() - 1};
}

}  // namespace candor
