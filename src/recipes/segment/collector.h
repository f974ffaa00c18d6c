#pragma once

#include "engine/evaluation.h"
#include "recipes/segment/segmenter.h"

namespace candor::segment {

struct Truth {
  Grid at_own_size;
  Grid at_input_size;
};

// Makes something of a model's answers, which come in the order of the samples.
class Collector {
 public:
  virtual ~Collector() = default;
  // `truth` is empty for a sample with no mask.
  virtual void add(const Sample& sample, const Answer& answer, const Truth& truth) = 0;
  virtual Evaluation finish() = 0;

  // If so, add() is take_over() of hand_over(), and those may run on different ranks.
  [[nodiscard]] virtual bool is_shareable() const { return false; }
  [[nodiscard]] virtual Json hand_over(const Answer& /*answer*/, const Truth& /*truth*/) const { return {}; }
  virtual void take_over(const Sample& /*sample*/, const Json& /*handed*/) {}
};

}  // namespace candor::segment
