#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace candor {

// SplitMix64. Every draw in a run is a pure function of the seed and a path of forks (purpose, epoch, sample), so
// there is no state to save. The standard library's distributions differ between vendors, and are not used.
class Rng {
 public:
  explicit Rng(uint64_t seed) : state_(seed) {}

  [[nodiscard]] Rng fork(uint64_t index) const { return Rng(mix(mix(state_ + kStep) ^ index)); }
  [[nodiscard]] Rng fork(std::string_view purpose) const {
    Rng forked = fork(purpose.size());
    for (const char letter : purpose) forked = forked.fork(static_cast<unsigned char>(letter));
    return forked;
  }
  // Returns the generator as it would be after `draws` draws.
  [[nodiscard]] Rng after(uint64_t draws) const { return Rng(state_ + (draws * kStep)); }

  uint64_t bits() { return mix(state_ += kStep); }
  // Returns a uniform number in [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + ((high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53);
  }
  // Returns a uniform integer in [0, count).
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }
  bool coin() { return below(2) == 1; }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto rest = static_cast<int64_t>(items.size()); rest > 1; --rest)
      std::swap(items[rest - 1], items[below(rest)]);
  }

  // These let other code generate the same numbers: draw n, counted from 1, is mix(state() + n * kStep).
  [[nodiscard]] uint64_t state() const { return state_; }
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  static constexpr uint64_t kFirstFactor = 0xbf58476d1ce4e5b9;
  static constexpr uint64_t kSecondFactor = 0x94d049bb133111eb;

 private:
  static uint64_t mix(uint64_t value) {
    value = (value ^ (value >> 30U)) * kFirstFactor;
    value = (value ^ (value >> 27U)) * kSecondFactor;
    return value ^ (value >> 31U);
  }

  uint64_t state_;
};

}  // namespace candor
