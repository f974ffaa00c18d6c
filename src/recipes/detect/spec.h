#pragma once

#include "config/config.h"
#include "engine/model_config.h"
#include "formats/json.h"
#include "recipes/detect/coding.h"
#include "recipes/detect/samples/sample.h"

namespace candor::detect {

constexpr int64_t kStride = 16;
constexpr int64_t kBins = 7;
constexpr int64_t kFullWidth = 64;

// How proposals are picked from the anchors.
struct Proposing {
  int64_t candidates = 6000;
  int64_t kept = 300;
  double nms = 0.7;
  double min_size = 16;  // in the image's own pixels
};

// Which anchors or regions count in a loss.
struct Quota {
  int64_t count = 0;
  double foreground_share = 0;
  double foreground_overlap = 0;  // at least
  double background_overlap = 0;  // below
  double least_overlap = 0;
};

// An R-FCN, and all that decides its answers and its loss.
struct Spec {
  int64_t depth = 18;
  int64_t width = kFullWidth;
  bool is_caffe = false;                  // where it strides and pools, and its pixel scale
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
  Coding rpn_coding;
  Coding head_coding = Coding::usual();

  int64_t scale = 600;
  int64_t max_size = 1000;
  Proposing training;
  Proposing testing;
  double nms = 0.3;
  int64_t max_detections = 400;

  bool ohem = false;
  Quota anchors = {256, 0.5, 0.7, 0.3, 0};
  Quota regions = {128, 0.25, 0.5, 0.5, 0.1};

  [[nodiscard]] int64_t class_count() const { return std::ssize(classes); }
  [[nodiscard]] int64_t anchor_count() const { return std::ssize(anchor_scales) * std::ssize(anchor_ratios); }
  [[nodiscard]] std::string title() const;

  // Takes the flags that were typed and leave the weights as they are. Throws Fault: usage.
  void apply_flags(const Config& config);

  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

// "8,16,32", with or without brackets. Throws Fault: usage.
std::vector<double> numbers_of(const Config& config, std::string_view option);

}  // namespace candor::detect
