#pragma once

#include <string>
#include <vector>

namespace candor::report {

// A chart's axis, with ticks at round numbers. The ends may be any finite values, even equal ones.
class Axis {
 public:
  struct Tick {
    double position;
    std::string text;
  };

  // An axis of training steps with integer ticks. It starts at 0, or at `first` if that is negative.
  static Axis of_steps(double first, double last);
  // These extend the range to the nearest ticks.
  static Axis linear(double low, double high);
  static Axis logarithmic(double low, double high);

  // Maps a value to [0, 1], from the low end to the high end.
  [[nodiscard]] double position(double value) const;
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  Axis(long double low, long double high, long double spacing, bool is_logarithmic);

  long double low_;  // long double, because the difference of two doubles can overflow
  long double high_;
  bool is_logarithmic_;
  std::vector<Tick> ticks_;
};

}  // namespace candor::report
