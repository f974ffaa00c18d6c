#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// Divides a summed loss according to the normalization in loss_param.
class LossNormalizer {
 public:
  // `usual` is the default normalization, for a loss_param that gives none.
  LossNormalizer(const Fields& loss_param, std::string_view usual, int64_t samples, int64_t terms);

  // `counts` is true for each term that is not ignored.
  [[nodiscard]] Tensor divide(const Tensor& sum, const Tensor& counts) const;
  [[nodiscard]] bool gives_a_mean() const { return gives_a_mean_; }

 private:
  std::optional<double> fixed_;
  bool gives_a_mean_ = false;
};

// Throws Fault (shape-mismatch) unless `bottom` has the first bottom's batch size and number of values.
void require_like_first(const LayerSpec& spec, size_t bottom);

// Makes a SoftmaxWithLoss layer. Its tops are the loss, the probabilities and the unreduced losses.
Layer make_softmax_loss(const LayerSpec& spec);

}  // namespace candor::caffe
