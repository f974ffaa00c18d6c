#pragma once

#include <array>

#include "ops/kernel.h"
#include "ops/window.h"

namespace candor::ops {

struct ConvolutionGeometry {
  Window window;
  int64_t groups = 1;

  [[nodiscard]] Shape packed() const {
    Shape settings = window.packed();
    for (const int64_t gap : window.dilations()) settings.push_back(gap);
    settings.push_back(groups);
    return settings;
  }

  static ConvolutionGeometry unpack(const Shape& settings) {
    const size_t axes = settings.size() / 4;
    ConvolutionGeometry geometry{Window::unpack(settings, axes), settings.back()};
    geometry.window.dilation = at::IntArrayRef(settings).slice(3 * axes, axes).vec();
    return geometry;
  }
};

// One way to compute a convolution.
struct ConvolutionPasses {
  Tensor (*forward)(const ConvolutionGeometry&, const Tensor& input, const Tensor& weight);
  // The gradients of the input and of the weight, each if wanted.
  std::array<Tensor, 2> (*backward)(const ConvolutionGeometry&, const Tensor& input, const Tensor& weight,
                                    const Tensor& output_gradient, std::array<bool, 2> wanted);
};

// For the CPU. A pass that none of its methods would speed up goes to libtorch.
extern const ConvolutionPasses kOwnConvolution;
bool prefers_own_convolution(const Call& call, bool has_native_bf16);

extern const ConvolutionPasses kLibraryConvolution;
// One matrix product for each tap. Shares no code with libtorch's convolutions.
extern const ConvolutionPasses kPlainConvolution;

std::vector<Discrepancy> compare_convolution(const Call& call, const Trial& trial);

}  // namespace candor::ops
