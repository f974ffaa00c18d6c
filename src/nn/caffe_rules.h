#pragma once

#include <map>
#include <string>

#include "ops/tensor.h"

namespace candor::nn {

// On the rate and on the weight decay of one parameter.
struct Multipliers {
  double rate = 1;
  double decay = 1;
};

// Caffe's update rules. Unlike PyTorch's SGD, its own keeps the rate inside the momentum.
struct CaffeRule {
  enum class Kind : std::uint8_t { Sgd, Nesterov, AdaGrad, RmsProp, AdaDelta, Adam };

  Kind kind = Kind::Sgd;
  double square_decay = 0.999;  // RMSProp's and Adam's
  double delta = 1e-8;
  bool decays_by_sign = false;                     // L1
  std::map<std::string, Multipliers> multipliers;  // by parameter

  [[nodiscard]] bool has_two_histories() const { return kind == Kind::AdaDelta || kind == Kind::Adam; }
};

// The tensors are laid out alike, and all of them are overwritten.
struct CaffeUpdate {
  Tensor value, gradient, history, second_history;
  double gradient_scale = 1;
  double rate = 0;
  double momentum = 0;
  double decay = 0;
  int64_t number = 1;  // of this update
};

void apply_caffe_rule(const CaffeRule& rule, const CaffeUpdate& update);

}  // namespace candor::nn
