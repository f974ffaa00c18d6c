#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace candor {

// 95% confidence intervals of scores. Samples of one group, such as a patient's slices, are not independent, so
// variances are taken between groups.

using Interval = std::array<double, 2>;

struct Estimate {
  double value = 0;
  double variance = 0;  // of the value
  int64_t groups = 0;
  int64_t trials = 0;  // if the value is a share of outcomes that are each right or wrong: their number
};

// A weighted mean, with the variance of a ratio estimator over clusters.
class GroupedMean {
 public:
  // `sum` is the sample's value times its weight.
  void add(const std::string& group, double sum, double weight = 1);
  // One group alone has no variance between groups, so then its samples stand for groups.
  [[nodiscard]] Estimate estimate() const;

 private:
  struct Totals {
    double sum = 0;
    double weight = 0;
  };
  // Of sums s and weights w: the totals of s², s·w and w².
  struct Moments {
    void add(const Totals& totals);
    double sums = 0, products = 0, weights = 0;
    int64_t count = 0;
  };

  std::map<std::string, Totals> groups_;
  Totals all_;
  Moments of_samples_;
  bool is_binary_ = true;
};

// From the values that a score takes when each group in turn is left out.
Estimate jackknife(double value, std::span<const double> without_each);

// For a score from 0 to 1: Clopper and Pearson's interval at the effective sample size, after Korn and Graubard.
// It stays wide when a few samples are all right, where a bootstrap would give [1, 1].
Interval share_interval(const Estimate& estimate);

// For a loss: Student's interval, which needs two groups or more.
Interval mean_interval(const Estimate& estimate);

}  // namespace candor
