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
};

}  // namespace candor::segment
