#pragma once

#include "engine/recipe.h"
#include "formats/exhibits.h"

namespace candor {

// Draws a recipe's samples for the report. Its functions may throw: the page then goes without that picture.
class Illustrator {
 public:
  // Draws the sample at a place that a finding names. Nothing if there is no such sample.
  using Lookup = std::function<std::optional<exhibit::Card>(const Origin& place, Code code)>;

  virtual ~Illustrator() = default;

  // For samples as they are stored. It lists the data by itself, since a check that fails leaves no job.
  [[nodiscard]] virtual Lookup stored_samples(const Config& /*config*/) const { return {}; }
  // `sample` is what job.training loaded.
  [[nodiscard]] virtual exhibit::Card loaded_sample(const Job& job, const Tensors& sample) const = 0;
  // `entry` is one that an evaluator of `samples` gave to its Hardest.
  [[nodiscard]] virtual exhibit::Card hard_sample(const Job& job, const ValidationSet& samples,
                                                  const Json& entry) const = 0;
  // At most `count` of the training samples, spread over them all, to be scored. May be null.
  [[nodiscard]] virtual std::shared_ptr<const ValidationSet> training_to_score(const Job& /*job*/,
                                                                               const Config& /*config*/,
                                                                               int64_t /*count*/) const {
    return nullptr;
  }
};

// At most `count` of the items, evenly apart.
template <class Items>
Items spread_over(const Items& items, int64_t count) {
  const int64_t size = std::ssize(items);
  count = std::min(count, size);
  Items some;
  some.reserve(count);
  for (int64_t i = 0; i < count; ++i) some.push_back(items[i * size / count]);
  return some;
}

}  // namespace candor
