#pragma once

#include <map>
#include <string>

#include "ops/tensor.h"

namespace candor::nn {

// One parameter's multipliers on the learning rate and the weight decay: Caffe's lr_mult and decay_mult.
struct Multipliers {
  double rate = 1;
  double decay = 1;
};

// Caffe's update rules. Unlike PyTorch's SGD, Caffe's applies the learning rate before the momentum.
struct CaffeRule {
  enum class Kind : std::uint8_t { Sgd, Nesterov, AdaGrad, RmsProp, AdaDelta, Adam };

  Kind kind = Kind::Sgd;
  double square_decay = 0.999;  // RMSProp's and Adam's
  double delta = 1e-8;
  bool decays_by_sign = false;                     // L1 regularisation
  std::map<std::string, Multipliers> multipliers;  // by parameter

  [[nodiscard]] bool has_two_histories() const { return kind == Kind::AdaDelta || kind == Kind::Adam; }
};

// The inputs of one update. The tensors have the same memory layout, and all of them are overwritten.
struct CaffeUpdate {
  Tensor value, gradient, history, second_history;
  double gradient_scale = 1;
  double rate = 0;
  double momentum = 0;
  double decay = 0;
  int64_t number = 1;  // this update's number, counted from 1
};

void apply_caffe_rule(const CaffeRule& rule, const CaffeUpdate& update);

}  // namespace candor::nn
