#pragma once

#include <functional>
#include <vector>

namespace candor {

// Draws and encodes a few output files at a time on all the compute threads, which would else wait for each.
class PendingWrites {
 public:
  // `write` may run later, and on another thread. Both functions throw what a write throws.
  void add(std::function<void()> write);
  void finish();

 private:
  std::vector<std::function<void()>> writes_;
};

}  // namespace candor
