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
  int64_t trials = 0;  // the number of outcomes, if the value is a proportion of right answers
};

// A weighted mean, with the variance of a ratio estimator over clusters.
class GroupedMean {
 public:
  // `sum` is the sample's value times its weight.
  void add(const std::string& group, double sum, double weight = 1);
  // If there is only one group, each sample is treated as a group of its own.
  [[nodiscard]] Estimate estimate() const;

 private:
  struct Totals {
    double sum = 0;
    double weight = 0;
  };
  // The totals of s², s·w and w², for sums s and weights w.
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

// The jackknife estimate. `without_each` holds the score with each group left out in turn.
Estimate jackknife(double value, std::span<const double> without_each);

// The interval of a score from 0 to 1: Clopper-Pearson at the effective sample size, after Korn and Graubard. It stays
// wide when there are few samples and all are correct, where a bootstrap would give [1, 1].
Interval share_interval(const Estimate& estimate);

// The interval of a mean, such as a loss: Student's t interval, which needs two groups or more.
Interval mean_interval(const Estimate& estimate);

}  // namespace candor
