#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace candor::report {

struct Point {
  double step = 0;
  double value = 0;
};

using Series = std::vector<Point>;  // sorted by step

// A training curve in bounded memory. In a long run, consecutive steps are merged into buckets.
class Trace {
 public:
  // A resumed run repeats the steps since its checkpoint, and the new points replace the old ones.
  void add(Point point);

  [[nodiscard]] Series means() const;
  // Returns the lowest and the highest point of each bucket.
  [[nodiscard]] Series extremes() const;
  [[nodiscard]] int64_t bucket_steps() const { return bucket_steps_; }
  [[nodiscard]] double last_step() const { return buckets_.empty() ? 0 : buckets_.back().last_step; }

 private:
  struct Bucket {
    double first_step, last_step;
    int64_t steps;
    Point lowest, highest;
    long double sum;

    void append(const Bucket& next);
  };

  std::vector<Bucket> buckets_;
  int64_t bucket_steps_ = 1;
};

// Downsamples to at most `most` points (4 or more).
// It keeps the two ends, and the minimum and maximum of each bucket between them, so that a spike stays visible.
Series thinned(const Series& series, size_t most);

// Returns a moving average at up to `most` points. The window extends `reach` points to each side, or to the end.
Series smoothed(const Series& series, size_t reach, size_t most);

}  // namespace candor::report
