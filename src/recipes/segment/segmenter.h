#pragma once

#include <functional>

#include "recipes/segment/spec.h"

namespace candor::segment {

struct Answer {
  Planes probabilities;  // of the input as it is, at its size
  Grid classes;          // at the image's own size; empty if a probability is not finite
};

// Applies a model to whole images: tiles, views and the way back to each image's size.
class Segmenter {
 public:
  // From inputs of the spec's size to their probabilities.
  using Net = std::function<std::vector<Planes>(std::span<const Planes>)>;

  // The spec must outlive it. `views` is 1, 3 or 5.
  Segmenter(const Spec& spec, Net net, int64_t batch_size, int64_t views)
      : spec_(spec), net_(std::move(net)), batch_size_(batch_size), views_(views) {}

  // `inputs` are as Spec::input_of() makes them.
  [[nodiscard]] std::vector<Answer> answer(std::span<const Planes> inputs, std::span<const Extent> own_sizes) const;

 private:
  [[nodiscard]] std::vector<Planes> probabilities_of(std::span<const Planes> inputs) const;
  [[nodiscard]] Planes tile_by_tile(const Planes& input) const;
  [[nodiscard]] Grid vote(std::span<const Planes> views, Extent size) const;

  const Spec& spec_;
  Net net_;
  int64_t batch_size_;
  int64_t views_;
};

}  // namespace candor::segment
