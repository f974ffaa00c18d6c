#include "nn/resnet_plan.h"

#include <fmt/format.h>

namespace candor::nn {
namespace {

struct BlockSizes {
  int64_t inputs = 0;
  int64_t width = 0;
  int64_t outputs = 0;
  int64_t stride = 1;
  int64_t first_dilation = 1;  // up to and with the convolution that has, or would have had, the stride
  int64_t dilation = 1;
};

std::vector<ConvolutionSpec> convolutions_of(const ResNetSpec& spec, const BlockSizes& block) {
  const auto cube = [&](int64_t side) { return Shape(spec.stem.axes, side); };
  if (!spec.bottleneck) {
    return {{block.inputs, block.width, cube(3), cube(block.stride), 1, block.first_dilation},
            {block.width, block.outputs, cube(3), cube(1), 1, block.dilation}};
  }
  const int64_t inner = spec.groups > 1 ? spec.groups * (block.width / 32) : block.width;
  return {{block.inputs, inner, cube(1), cube(spec.strides_first ? block.stride : 1)},
          {inner, inner, cube(3), cube(spec.strides_first ? 1 : block.stride), spec.groups,
           spec.strides_first ? block.dilation : block.first_dilation},
          {inner, block.outputs, cube(1), cube(1)}};
}

}  // namespace

std::vector<std::vector<ResidualBlock>> stages_of(const ResNetSpec& spec) {
  std::vector<std::vector<ResidualBlock>> stages(spec.blocks.size());
  int64_t channels = spec.stem.outputs;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const bool is_dilated = spec.dilates_last_stage && stage + 1 == stages.size();
    for (int64_t index = 0; index < spec.blocks.at(stage); ++index) {
      const BlockSizes sizes{.inputs = channels,
                             .width = spec.widths.at(stage),
                             .outputs = spec.widths.at(stage) * spec.expansion,
                             .stride = stage > 0 && index == 0 && !is_dilated ? 2 : 1,
                             .first_dilation = is_dilated && index > 0 ? 2 : 1,
                             .dilation = is_dilated ? 2 : 1};
      stages[stage].push_back(
          {fmt::format("layer{}.{}", stage + 1, index),
           convolutions_of(spec, sizes),
           {channels, sizes.outputs, Shape(spec.stem.axes, 1), Shape(spec.stem.axes, sizes.stride)}});
      channels = sizes.outputs;
    }
  }
  return stages;
}

ConvolutionSpec first_convolution(const StemSpec& spec) {
  ConvolutionSpec first{spec.inputs, spec.outputs, Shape(spec.axes, 7), Shape(spec.axes, 2)};
  if (spec.axes == 3) {
    first.size[0] = spec.time_size;
    first.stride[0] = spec.time_stride;
  }
  return first;
}

}  // namespace candor::nn
