#pragma once

#include <string>

namespace candor {

// Says what this thread is doing, for as long as the object lives, so that even a crash can name the sample.
class Activity {
 public:
  explicit Activity(std::string text);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  // "reading clips/a.avi", or null. Safe in a signal handler.
  static const char* current();

 private:
  std::string text_;
  const char* outer_;
};

}  // namespace candor
