#pragma once

#include "config/config.h"
#include "data/boxes/sample.h"
#include "engine/pretrained/model_config.h"
#include "formats/json.h"
#include "tasks/detect/rfcn/box_coder.h"

namespace candor::detect::rfcn {

constexpr int64_t kStride = 16;  // of the feature map
constexpr int64_t kBins = 7;     // of position-sensitive RoI pooling, along each side
constexpr int64_t kFullWidth = 64;

// How the RPN's proposals are selected.
struct ProposalSpec {
  int64_t candidates = 6000;  // before NMS
  int64_t kept = 300;         // after NMS
  double nms = 0.7;
  double min_size = 16;  // in the image's own pixels
};

// How anchors or RoIs are sampled for a loss.
struct SamplingSpec {
  int64_t count = 0;
  double foreground_share = 0;
  double foreground_overlap = 0;  // the least IoU of the foreground
  double background_overlap = 0;  // the background's IoU is below this
  double least_overlap = 0;       // and at least this
};

// Everything that determines an R-FCN's outputs and its loss. It is stored with the weights.
struct Spec {
  int64_t depth = 18;
  int64_t width = kFullWidth;
  bool is_caffe = false;                  // it has Caffe's strides, pooling and pixel scale
  std::optional<PixelStatistics> pixels;  // unless they are ImageNet's, or Caffe's
  bool folds_norms = false;               // the batch norms are frozen
  bool has_rpn = true;
  bool has_head = true;
  bool trains_head = true;
  bool is_class_aware = false;       // a box for each class
  std::vector<std::string> classes;  // without the background
  bool knows_names = true;           // else they are only numbered

  std::vector<double> anchor_scales = {8, 16, 32};
  std::vector<double> anchor_ratios = {0.5, 1, 2};
  BoxCoder rpn_coder;
  BoxCoder head_coder = BoxCoder::usual();

  int64_t scale = 600;
  int64_t max_size = 1000;
  ProposalSpec training;
  ProposalSpec testing;
  double nms = 0.3;
  int64_t max_detections = 400;

  bool ohem = false;
  SamplingSpec anchors = {256, 0.5, 0.7, 0.3, 0};
  SamplingSpec regions = {128, 0.25, 0.5, 0.5, 0.1};

  [[nodiscard]] int64_t class_count() const { return std::ssize(classes); }
  [[nodiscard]] int64_t anchor_count() const { return std::ssize(anchor_scales) * std::ssize(anchor_ratios); }
  [[nodiscard]] std::string title() const;

  // Applies the explicit flags that do not change the shapes of the weights. Throws Fault: usage.
  void apply_flags(const Config& config);

  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

// Parses a list such as "8,16,32", with or without brackets. Throws Fault: usage.
std::vector<double> numbers_of(const Config& config, const TextOption& option);

}  // namespace candor::detect::rfcn
