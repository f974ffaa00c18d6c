#include "data/dialogues/near_texts.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <utility>

#include "data/disjoint_sets.h"
#include "formats/unicode.h"
#include "ops/rng.h"
#include "ranks/stop_signal.h"

namespace candor::generate {
namespace {

constexpr size_t kLeastShingles = 100;
constexpr size_t kBinsOfBand = 3;
constexpr double kLeastSharedShingles = 0.8;
constexpr size_t kMostNearCopies = 8;

using Shingles = std::vector<uint64_t>;

// A shingle is eight adjacent bytes of what `role` says, which needs no spaces between the words.
Shingles shingles_of(const text::Messages& messages, text::Role role) {
  std::string said;
  for (const text::Message& message : messages) said += message.role == role ? folded(message.content) : "";
  said.resize(std::max(said.size(), sizeof(uint64_t)));
  Shingles shingles(said.size() + 1 - sizeof(uint64_t));
  for (size_t i = 0; i < shingles.size(); ++i) std::memcpy(&shingles[i], &said[i], sizeof(uint64_t));
  return shingles;
}

// The shingles of the prompts and of the replies, as sorted sets.
std::array<Shingles, 2> shingle_sets(const text::Messages& messages) {
  std::array sets = {shingles_of(messages, text::Role::User), shingles_of(messages, text::Role::Assistant)};
  for (Shingles& set : sets) {
    std::ranges::sort(set);
    set.erase(std::ranges::unique(set).begin(), set.end());
  }
  return sets;
}

bool overlap_enough(const Shingles& a, const Shingles& b) {
  Shingles shared;
  std::ranges::set_intersection(a, b, std::back_inserter(shared));
  return static_cast<double>(shared.size()) >=
         kLeastSharedShingles * static_cast<double>(a.size() + b.size() - shared.size());
}

void join_near_texts(std::span<const std::pair<uint32_t, size_t>> bucket,
                     const std::function<text::Messages(size_t)>& read, DisjointSets& sets) {
  throw_if_stopped();
  std::vector<std::array<Shingles, 2>> texts;
  for (const auto& [band, index] : bucket) {
    texts.push_back(shingle_sets(read(index)));
    for (size_t other = 0; other + 1 < texts.size(); ++other) {
      if (std::ranges::equal(texts[other], texts.back(), overlap_enough)) sets.join(bucket[other].second, index);
    }
  }
}

}  // namespace

// One hash serves all the minima, each over its own share of the shingles (Li, Owen and Zhang, 2012).
ReplyBands reply_bands(const text::Messages& messages) {
  const Shingles shingles = shingles_of(messages, text::Role::Assistant);
  ReplyBands bands{};
  if (shingles.size() < kLeastShingles) return bands;
  std::array<uint64_t, kBinsOfBand * bands.size()> minima{};
  minima.fill(UINT64_MAX);
  for (const uint64_t shingle : shingles) {
    const uint64_t hash = Rng(shingle).bits();
    minima[hash % minima.size()] = std::min(minima[hash % minima.size()], hash);
  }
  for (size_t bin = 0; bin < minima.size(); ++bin) bands[bin / kBinsOfBand] ^= static_cast<uint32_t>(minima[bin] >> 8U);
  return bands;
}

std::vector<std::vector<size_t>> near_text_groups(const std::vector<ReplyBands>& bands,
                                                  const std::function<text::Messages(size_t)>& read) {
  DisjointSets sets(std::ssize(bands));
  std::vector<bool> follows_template(bands.size());
  for (size_t band = 0; band < ReplyBands().size(); ++band) {
    std::vector<std::pair<uint32_t, size_t>> sorted;
    for (size_t index = 0; index < bands.size(); ++index) {
      if (bands[index][band] != 0) sorted.emplace_back(bands[index][band], index);
    }
    std::ranges::sort(sorted);
    for (auto first = sorted.begin(); first != sorted.end();) {
      const auto end =
          std::find_if(first, sorted.end(), [&](const auto& entry) { return entry.first != first->first; });
      const std::span bucket(std::exchange(first, end), end);
      if (bucket.size() > kMostNearCopies) {
        for (const auto& entry : bucket) follows_template[entry.second] = true;
      } else if (bucket.size() > 1) {
        join_near_texts(bucket, read, sets);
      }
    }
  }
  std::map<size_t, std::vector<size_t>> by_first;
  for (size_t index = 0; index < bands.size(); ++index) {
    const size_t first = sets.first_of(index);
    if (first != index) by_first.try_emplace(first, std::vector{first}).first->second.push_back(index);
  }
  std::vector<std::vector<size_t>> groups;
  for (auto& [first, group] : by_first) {
    if (group.size() <= kMostNearCopies && std::ranges::none_of(group, [&](size_t i) { return follows_template[i]; }))
      groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace candor::generate
