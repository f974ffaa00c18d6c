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

// One implementation of a convolution's forward and backward passes.
struct ConvolutionPasses {
  Tensor (*forward)(const ConvolutionGeometry&, const Tensor& input, const Tensor& weight);
  // Returns the gradients of the input and of the weight. Each is computed only if it is `wanted`.
  std::array<Tensor, 2> (*backward)(const ConvolutionGeometry&, const Tensor& input, const Tensor& weight,
                                    const Tensor& output_gradient, std::array<bool, 2> wanted);
};

// candor's own CPU convolution. The weights and their gradient are fp32, whatever the input's type.
extern const ConvolutionPasses kOwnConvolution;
// The same, but Winograd's products are in int16 for fp32 maps too.
extern const ConvolutionPasses kInt16Convolution;
// Whether this processor is faster so.
bool gains_by_int16_convolution();
bool prefers_own_convolution(const Call& call, bool has_native_bf16);

extern const ConvolutionPasses kLibraryConvolution;
// The reference: one matrix product for each kernel tap. It shares no code with libtorch's convolutions.
extern const ConvolutionPasses kPlainConvolution;

std::vector<Discrepancy> compare_convolution(const Call& call, const Trial& trial);

}  // namespace candor::ops
