#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// What a loss's sum is divided by, as loss_param says.
class Divisor {
 public:
  // `usual` is the normalization that applies if none is written.
  Divisor(const Fields& loss_param, std::string_view usual, int64_t samples, int64_t terms);

  // `counts` is true for each term that is not ignored.
  [[nodiscard]] Tensor divide(const Tensor& sum, const Tensor& counts) const;
  [[nodiscard]] bool gives_a_mean() const { return gives_a_mean_; }

 private:
  std::optional<double> fixed_;
  bool gives_a_mean_ = false;
};

// Throws Fault: shape-mismatch, unless the two bottoms have as many values for each sample.
void require_like_first(const LayerSpec& spec, size_t bottom);

// Its tops are the loss, the probabilities and each label's own loss.
Layer make_softmax_loss(const LayerSpec& spec);

}  // namespace candor::caffe
