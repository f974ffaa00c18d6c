#pragma once

#include "models/resnet.h"
#include "tasks/detect/rfcn/spec.h"

namespace candor::detect::rfcn {

// The convolutional layers of R-FCN. The weights of the RPN and the head are laid out as in py-R-FCN, and their outputs
// as the kernels need them. Only the backbone exports itself: graph.cpp has the rest.
struct Network {
  Network(nn::Parameters& parameters, const Spec& spec);

  nn::Layer trunk;       // the ResNet up to stride 16
  nn::Layer last_stage;  // its dilated last stage, which `head` includes
  nn::Layer rpn;         // from the trunk to fp32 [N, anchors * kAnchorOutputs, H, W]
  // Runs the RPN only at `places` [N, count, 2], each a row and a column. Returns [N, anchors * kAnchorOutputs, 1,
  // count].
  std::function<Tensor(const Tensor& features, const Tensor& places, const nn::StepContext&)> rpn_at;
  nn::Layer head;  // from the trunk to fp32 maps for ops::pool_regions: the classes' scores, then the deltas
};

// Adds the ONNX nodes from RGB images to detections: resizing, the network, proposals, RoI pooling and NMS.
void add_detector_nodes(const Spec& spec, const Network& network, const nn::Parameters& parameters, onnx::Graph& graph);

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

}  // namespace candor::detect::rfcn
