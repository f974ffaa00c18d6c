#pragma once

#include <string>
#include <vector>

namespace candor::report {

// A range with round numbers along it. Any finite ends will do, equal ones too.
class Axis {
 public:
  struct Tick {
    double position;
    std::string text;
  };

  // From 0, or from `first` if that is negative; the ticks are whole.
  static Axis of_steps(double first, double last);
  // Widened to the nearest ticks.
  static Axis linear(double low, double high);
  static Axis logarithmic(double low, double high);

  // From 0 at the low end to 1 at the high end.
  [[nodiscard]] double position(double value) const;
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  Axis(long double low, long double high, long double spacing, bool is_logarithmic);

  long double low_;  // wider than the values, since the difference of two doubles can overflow
  long double high_;
  bool is_logarithmic_;
  std::vector<Tick> ticks_;
};

}  // namespace candor::report
