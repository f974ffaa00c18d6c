#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace simulated {

// The place of a launch in its stream.
struct Moment {
  int64_t stream = 0;
  int64_t count = 0;
};

// A vector clock: for each stream, how many of its launches are sure to have ended.
class Clock {
 public:
  Moment advance(int64_t stream) { return {stream, ++counts_[stream]}; }
  void join(const Clock& other) {
    for (const auto& [stream, count] : other.counts_) counts_[stream] = std::max(counts_[stream], count);
  }
  [[nodiscard]] bool is_after(Moment moment) const {
    return moment.count == 0 || (counts_.contains(moment.stream) && counts_.at(moment.stream) >= moment.count);
  }

 private:
  std::map<int64_t, int64_t> counts_;
};

}  // namespace simulated
