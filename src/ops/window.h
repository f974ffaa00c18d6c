#pragma once

#include <functional>
#include <string>

#include "ops/tensor.h"

namespace candor::ops {

// The sliding window of a convolution or pooling, with one entry for each spatial axis. A tap is one of its elements.
struct Window {
  Shape size;
  Shape stride;
  Shape padding;
  Shape dilation;  // only for convolutions; empty means no dilation

  [[nodiscard]] Shape dilations() const { return dilation.empty() ? Shape(size.size(), 1) : dilation; }
  // Returns the window's size along `axis`, including dilation.
  [[nodiscard]] int64_t span(size_t axis) const {
    return ((size[axis] - 1) * (dilation.empty() ? 1 : dilation[axis])) + 1;
  }

  // These convert to and from a kernel's settings. They leave out the dilation, and unpack() ignores later settings.
  [[nodiscard]] Shape packed() const;
  static Window unpack(const Shape& settings, size_t axes);

  // Returns the output size along each spatial axis, for an input of the shape `input`.
  [[nodiscard]] Shape positions(at::IntArrayRef input) const;
  // Throws Fault (input-too-small) if the window is larger than the padded input.
  void require_fit(at::IntArrayRef input, const std::string& layer) const;

  [[nodiscard]] Tensor pad(const Tensor& input, double value) const;
  // Calls `visit` for each tap in row-major order, with the strided view of `padded` that the tap reads.
  void for_each_tap(const Tensor& padded, const std::function<void(int64_t tap, Tensor view)>& visit) const;
};

// Pads each spatial axis with `value`, by `before` at its start and `after` at its end.
Tensor pad_ends(const Tensor& input, const Shape& before, const Shape& after, double value);

}  // namespace candor::ops
