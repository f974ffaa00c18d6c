#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "formats/json_fwd.h"

namespace candor::video {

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

// The model sees (pixel - mean) / deviation, where a pixel is from 0 to 255.
struct PixelScale {
  std::array<double, 3> mean{};
  std::array<double, 3> deviation{};
};

struct ClipShape {
  int64_t size = 112;
  int64_t frames = 16;
  int64_t stride = 1;

  [[nodiscard]] int64_t span() const { return frames * stride; }
};

// Stored in every checkpoint and export.
struct Spec {
  Architecture architecture;
  PixelScale pixels;
  ClipShape clip;
  std::vector<std::string> classes;  // empty if the weights came without names

  [[nodiscard]] std::string class_name(int64_t label) const;
  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

struct Depth {
  int64_t depth = 0;
  std::array<int64_t, 4> blocks{};
  bool bottleneck = false;
};

// From the shallowest. Empty if there is no such family.
std::vector<Depth> depths_of(const std::string& family);

}  // namespace candor::video
