#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// The padding value for max pooling. Caffe uses the lowest float, which bf16 would round to -inf.
constexpr double kBelowAll = -3.3e38;

// Caffe's pooling. The output size is rounded up, like PyTorch's ceil_mode, so the last window may overhang the input.
struct Pooling {
  Pooling(ops::Window pooled_window, Shape map_shape, bool rounds_up = true);

  // Whether the last window along `axis` starts beyond the map, and so pools nothing.
  [[nodiscard]] bool has_empty_window(size_t axis) const {
    return (output[axis] - 1) * window.stride[axis] >= map[axis] + window.padding[axis];
  }
  // `method` is MAX, AVE or STOCHASTIC.
  [[nodiscard]] Tensor apply(const Pass& pass, const Tensor& input, const std::string& method, bool is_training) const;
  // Returns each window's argmax, as a flat index into its channel of the input.
  [[nodiscard]] Tensor places_of_largest(const Tensor& input) const;

  ops::Window window;
  Shape map;
  Shape output;

 private:
  // Returns how far the last window reaches beyond the padding, on each axis.
  [[nodiscard]] Shape overhang() const;
  // Pads the input explicitly, so that bare_window() gives Caffe's windows and output size.
  [[nodiscard]] Tensor padded(const Tensor& input, double value) const;
  [[nodiscard]] ops::Window bare_window() const { return {window.size, window.stride, Shape(map.size(), 0)}; }
  [[nodiscard]] Tensor taps(const Tensor& input, double padding) const;
  [[nodiscard]] Tensor mean(const Pass& pass, const Tensor& input) const;
};

// Returns the pooling of each level of an SPP layer. Throws Fault.
std::vector<Pooling> pyramid_of(const LayerSpec& spec, const Fields& param);

}  // namespace candor::caffe
