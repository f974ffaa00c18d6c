#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// What max pooling pads with. Caffe's own is the lowest float, which bf16 would round to -inf.
constexpr double kBelowAll = -3.3e38;

// Caffe's windows: their number is rounded up, and the last may hang over the map's end.
struct Pooling {
  Pooling(ops::Window pooled_window, Shape map_shape, bool rounds_up = true);

  // `method` is MAX, AVE or STOCHASTIC.
  [[nodiscard]] Tensor apply(const Pass& pass, const Tensor& input, const std::string& method, bool is_training) const;
  // Where in its map each window's largest value is.
  [[nodiscard]] Tensor places_of_largest(const Tensor& input) const;

  ops::Window window;
  Shape map;
  Shape output;

 private:
  // So that whole windows with no padding of their own take just the right places.
  [[nodiscard]] Tensor padded(const Tensor& input, double value) const;
  [[nodiscard]] ops::Window bare_window() const { return {window.size, window.stride, Shape(map.size(), 0)}; }
  [[nodiscard]] Tensor taps(const Tensor& input, double padding) const;
  [[nodiscard]] Tensor mean(const Pass& pass, const Tensor& input) const;
};

// The levels of an SPP layer. Throws Fault.
std::vector<Pooling> pyramid_of(const LayerSpec& spec, const Fields& param);

}  // namespace candor::caffe
