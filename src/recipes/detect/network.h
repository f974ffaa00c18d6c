#pragma once

#include "nn/backbone.h"
#include "recipes/detect/spec.h"

namespace candor::detect {

// The convolutions of an R-FCN. The new layers' weights are laid out as in py-R-FCN, and their outputs as the kernels
// want them.
struct Network {
  Network(nn::Parameters& parameters, const Spec& spec);

  nn::Layer trunk;  // up to stride 16
  nn::Layer rpn;    // from the trunk to fp32 [N, anchors * kAnchorOutputs, H, W]
  // The same at a few `places` [N, count, 2], each a row and a column: to [N, anchors * kAnchorOutputs, 1, count].
  std::function<Tensor(const Tensor& features, const Tensor& places, const nn::StepContext&)> rpn_at;
  nn::Layer head;  // from the trunk to fp32 maps for ops::pool_regions: the classes' scores, then the deltas
};

nn::ResNetSpec resnet_of(const Spec& spec);

struct Depth {
  int64_t layers = 0;
  std::array<int64_t, 4> blocks{};
  bool has_bottlenecks = false;
};
inline constexpr std::array<Depth, 5> kDepths = {{{18, {2, 2, 2, 2}, false},
                                                  {34, {3, 4, 6, 3}, false},
                                                  {50, {3, 4, 6, 3}, true},
                                                  {101, {3, 4, 23, 3}, true},
                                                  {152, {3, 8, 36, 3}, true}}};

inline bool is_of_rpn(std::string_view parameter) { return parameter.starts_with("rpn_"); }
inline bool is_of_head(std::string_view parameter) {
  return parameter.starts_with("conv_new_1.") || parameter.starts_with("rfcn_");
}

}  // namespace candor::detect
