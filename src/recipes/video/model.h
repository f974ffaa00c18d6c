#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tasks/classify/model.h"

namespace candor::video {

using namespace classify;

struct Architecture {
  std::string family = "resnet";
  int64_t depth = 18;
  std::string shortcut = "B";
  double widen_factor = 1;
  int64_t wide_k = 2;
  int64_t cardinality = 32;
  int64_t stem_width = 64;
  int64_t stem_time_size = 7;
  int64_t stem_time_stride = 1;
  bool max_pool = true;
  int64_t channels = 3;  // 2 for flow
  int64_t outputs = 0;

  [[nodiscard]] std::string head() const { return family == "densenet" ? "classifier" : "fc"; }
};

// Stored in every checkpoint and export.
struct Spec {
  Architecture architecture;
  PixelScale pixels;
  ClipShape clip;
  std::vector<std::string> classes;  // empty if the weights came without names

  [[nodiscard]] classify::Spec task() const {
    return {pixels, clip, classes, architecture.outputs, architecture.channels, architecture.head()};
  }
  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

struct Depth {
  int64_t depth = 0;
  std::array<int64_t, 4> blocks{};
  bool bottleneck = false;
};

// Returns the family's depths, the shallowest first. It is empty if there is no such family.
std::vector<Depth> depths_of(const std::string& family);

// The classifier on the 3-D backbone that the spec describes.
std::unique_ptr<Model> build_model(const Spec& spec);

}  // namespace candor::video
