#pragma once

#include <functional>
#include <string>

#include "ops/tensor.h"

namespace candor::ops {

// A sliding window, with one entry for each axis after the channels.
struct Window {
  Shape size;
  Shape stride;
  Shape padding;
  Shape dilation;  // only convolutions have one; empty for none

  [[nodiscard]] Shape dilations() const { return dilation.empty() ? Shape(size.size(), 1) : dilation; }
  // From its first tap to its last.
  [[nodiscard]] int64_t span(size_t axis) const {
    return ((size[axis] - 1) * (dilation.empty() ? 1 : dilation[axis])) + 1;
  }

  // As a kernel's settings, and back. The dilation is not among them, and later settings are ignored.
  [[nodiscard]] Shape packed() const;
  static Window unpack(const Shape& settings, size_t axes);

  // The positions that it takes on `input`, for each of its axes.
  [[nodiscard]] Shape positions(at::IntArrayRef input) const;
  // Throws Fault: input-too-small.
  void require_fit(at::IntArrayRef input, const std::string& layer) const;

  [[nodiscard]] Tensor pad(const Tensor& input, double value) const;
  // For each tap of the window in scan order, the view of `padded` that the tap sees over all the positions.
  void for_each_tap(const Tensor& padded, const std::function<void(int64_t tap, Tensor view)>& visit) const;
};

// With `before` and `after` more positions of `value` on each axis after the channels.
Tensor pad_ends(const Tensor& input, const Shape& before, const Shape& after, double value);

}  // namespace candor::ops
