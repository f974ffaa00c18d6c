#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace candor::report {

struct Point {
  double step = 0;
  double value = 0;
};

using Series = std::vector<Point>;  // by rising step

// A value for each step, in memory that does not grow with the run: of many steps, it keeps stretches.
class Trace {
 public:
  // A resumed run repeats the steps since its checkpoint, and the repeat is what counts.
  void add(Point point);

  [[nodiscard]] Series means() const;
  // The lowest and the highest point of each stretch.
  [[nodiscard]] Series extremes() const;
  [[nodiscard]] int64_t stretch_steps() const { return stretch_steps_; }
  [[nodiscard]] double last_step() const { return stretches_.empty() ? 0 : stretches_.back().last_step; }

 private:
  struct Stretch {
    double first_step, last_step;
    int64_t steps;
    Point lowest, highest;
    long double sum;

    void append(const Stretch& next);
  };

  std::vector<Stretch> stretches_;
  int64_t stretch_steps_ = 1;
};

// At most `most` (4 or more) of the points: the two ends, and the lowest and highest of each stretch between,
// so that a spike stays visible.
Series thinned(const Series& series, size_t most);

// At most `most` points, each the mean of the `reach` points on either side of it, as far as there are any.
Series smoothed(const Series& series, size_t reach, size_t most);

}  // namespace candor::report
