#pragma once

#include "engine/evaluation.h"
#include "engine/interval.h"
#include "engine/tallies.h"
#include "recipes/caffe/stream.h"

namespace candor::caffe {

// Caffe's layers score whole batches. This works out each sample's loss, and each class's accuracy, from the bottoms
// of the net's first SoftmaxWithLoss, EuclideanLoss or SigmoidCrossEntropyLoss, or else of its first Accuracy.
class SampleScores {
 public:
  explicit SampleScores(const Stream& stream);

  // The values that judge() takes: none, if the net has no such layer.
  [[nodiscard]] const std::vector<size_t>& wanted() const { return wanted_; }
  // What add() needs, on any rank.
  [[nodiscard]] Json judge(std::span<const Tensor> values, SampleId first, int64_t samples) const;
  void add(SampleId first, const Json& judged);
  // The mean of the samples' losses, in a scale of its own. It has no groups if there are none.
  [[nodiscard]] Estimate loss() const { return loss_.estimate(); }
  void finish(Evaluation& evaluation) const;

 private:
  const Stream& stream_;
  const Node* node_ = nullptr;
  std::vector<size_t> wanted_;
  Hardest hardest_;
  GroupedMean loss_;
  ConfusionCounts confusion_;
};

}  // namespace candor::caffe
