#pragma once

#include <optional>

#include "nn/caffe_rules.h"
#include "nn/parameters.h"

namespace candor::nn {

struct OptimizerSpec {
  enum class Kind : std::uint8_t { Sgd, Adam, AdamW };

  Kind kind = Kind::Sgd;
  double momentum = 0.9;  // Adam: the first beta
  double dampening = 0;
  bool nesterov = false;
  double weight_decay = 0;
  std::optional<CaffeRule> caffe;  // replaces `kind`, `dampening` and `nesterov`
};

// PyTorch's update rules, each in one fused pass over the parameters, or Caffe's. All its state is allocated at the
// start.
class Optimizer {
 public:
  Optimizer(const OptimizerSpec& spec, NamedTensors parameters);

  // Returns the L2 norm of each defined gradient, as a vector on their device.
  [[nodiscard]] Tensor gradient_norms(const UsedRows& used_rows = {}) const;
  // Takes a step with the gradients times `scale`, and clears them. With PyTorch's rules a parameter that has no
  // gradient is left alone; with Caffe's it still decays.
  void update(double rate, double scale);
  void clamp_gradients(double limit);
  void clear_gradients();

  // Returns the state tensors, named "momentum/PARAMETER", "square/PARAMETER" and "updates".
  [[nodiscard]] NamedTensors state() const;
  // Loads a state. Tensors that `state` lacks keep their values.
  void restore(const NamedTensors& state);

 private:
  void update_as_caffe(double rate, double scale);

  OptimizerSpec spec_;
  NamedTensors parameters_;
  Tensors momenta_;
  Tensors squares_;
  Tensor updates_;  // int64, on the CPU
};

}  // namespace candor::nn
