#pragma once

#include <map>

#include "diag/origin.h"
#include "formats/exhibits.h"
#include "formats/json.h"

// What an evaluator counts for the report.
namespace candor {

// The samples with the highest loss; of equals, the first. A loss that is not finite is a finding, and is not ranked.
class Hardest {
 public:
  // Returns the sample's entry if it is among them so far, for the caller to add what its illustrator will need.
  // That lasts until the next call. It has "loss", "file" and "sample" already.
  Json* offer(double loss, const Origin& sample);

  // For Evaluation::exhibits: `others`, and under "hardest" the "entries", their "mean_loss" and the number "scored".
  [[nodiscard]] Json beside(const exhibit::Exhibits& others) const;

 private:
  std::vector<std::pair<double, Json>> entries_;  // by falling loss
  int64_t scored_ = 0;
  double sum_ = 0;
};

class ConfusionCounts {
 public:
  void add(int64_t label, int64_t answer, int64_t count = 1) { counts_[{label, answer}] += count; }
  // To pass them between ranks.
  [[nodiscard]] std::vector<std::array<int64_t, 3>> cells() const;
  void add_cells(const Json& cells);

 private:
  std::map<std::pair<int64_t, int64_t>, int64_t> counts_;
};

}  // namespace candor
