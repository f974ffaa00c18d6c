#include <bit>

#include "recipes/caffe/data/survey.h"

namespace candor::caffe {
namespace {

// A Feistel network permutes numbers of an even bit width. A result beyond `count` is fed in again (cycle walking).
int64_t permuted(int64_t index, int64_t count, Rng rng) {
  constexpr int kRounds = 6;
  const auto half =
      static_cast<unsigned>(std::max(2, static_cast<int>(std::bit_width(static_cast<uint64_t>(count)) + 1) / 2));
  const uint64_t mask = (uint64_t{1} << half) - 1;
  auto value = static_cast<uint64_t>(index);
  do {
    for (int round = 0; round < kRounds; ++round) {
      const uint64_t low = value & mask;
      value = low << half | ((value >> half ^ rng.fork(round).fork(low).bits()) & mask);
    }
  } while (value >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(value);
}

}  // namespace

int64_t shuffled_index(const Survey& survey, int64_t index, Rng rng) {
  const int64_t groups = std::ssize(survey.group_starts);
  for (int64_t turn = 0;; ++turn) {
    const int64_t group = permuted(turn, groups, rng.fork("groups"));
    const int64_t start = survey.group_starts[group];
    const int64_t size = (group + 1 < groups ? survey.group_starts[group + 1] : std::ssize(survey.rows)) - start;
    if (index < size) return start + permuted(index, size, rng.fork(group));
    index -= size;
  }
}

}  // namespace candor::caffe
