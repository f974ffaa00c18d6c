#pragma once

#include "engine/recipe.h"
#include "recipes/detect/spec.h"

namespace candor::detect {

struct Detection {
  Box box;
  float score = 0;
  int label = 0;
};

// What a model makes of one image, in the image's own pixels.
struct Answer {
  std::vector<Box> proposals;
  std::vector<Detection> detections;  // by falling score; with no head, the proposals, all of label 1
  double loss = 0;
  bool is_finite = true;
};

// `batch` holds that one sample.
Answer answer_for(const Sample& sample, const Tensors& batch, const Model& model, const Spec& spec,
                  const nn::StepContext& context);

// Sees each sample's answer once, in order.
class Collector {
 public:
  virtual ~Collector() = default;
  virtual void add(const Sample& sample, const Answer& answer) = 0;
  virtual Evaluation finish() = 0;
};

}  // namespace candor::detect
