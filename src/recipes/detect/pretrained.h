#pragma once

#include "engine/foreign_weights.h"
#include "recipes/detect/spec.h"

namespace candor::detect {

// A ResNet, with or without an RPN and a head, and what can be told from it.
struct Pretrained {
  Origin origin;
  nn::NamedTensors tensors;
  Spec spec;                  // what the tensors can't tell is as in py-R-FCN
  bool is_described = false;  // candor stored its spec, so all of that is known
  int64_t epochs = 0;
};

// Reports flags that disagree with its backbone. Throws Fault: weights-mismatch, and what reading the file throws.
Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings);

// Which of the output layers mean the same in `spec`.
struct Kept {
  Kept(const Spec& old, const Spec& spec);

  bool rpn, scores, boxes;
};

bool has_same_classes(const Spec& a, const Spec& b);

// The tensors for a model of `spec`, without the layers that must start anew. Reports what does not fit.
nn::NamedTensors fit_to_model(const Pretrained& pretrained, const Spec& spec, Findings& findings);

}  // namespace candor::detect
