#pragma once

#include <functional>

#include "nn/parameters.h"

namespace candor {

// All-reduces the gradients in buckets. A bucket's all-reduce starts as soon as the backward pass has filled it.
class GradientBuckets {
 public:
  explicit GradientBuckets(const nn::NamedTensors& parameters);
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;
  ~GradientBuckets();

  // Runs the last backward pass of an update, and waits for the all-reduces. Afterwards every parameter has a gradient.
  void backward(const Tensor& loss);
  // For each parameter, 1 if this rank had a gradient of its own, else 0.
  [[nodiscard]] const std::vector<double>& had_gradients() const { return had_gradients_; }

 private:
  struct Bucket {
    Tensor values;
    std::vector<size_t> members;
    int64_t awaited = 0;  // members whose gradient is still to come
  };

  void note_gradient(size_t parameter);
  void send_next();

  Tensors parameters_;
  Tensors places_;  // each parameter's gradient, as a view into its bucket
  std::vector<size_t> bucket_of_;
  std::vector<Bucket> buckets_;
  std::vector<double> had_gradients_;
  bool is_sending_ = false;
  std::vector<std::function<void()>> sent_;
};

}  // namespace candor
