#pragma once

#include <span>

#include "nn/parameters.h"
#include "recipes/caffe/layers/layer.h"
#include "weights/onnx/operators.h"

// Caffe's layers as ONNX's nodes. Of their bottoms they use only the number of axes, so that the graph takes other
// sizes too, unless is_made_for_its_size() says otherwise.
namespace candor::caffe {

// A layer that was made, so its fields are valid.
struct Translation {
  const LayerSpec& spec;
  const Layer& layer;
  onnx::Graph& graph;
  onnx::Values in;
  nn::NamedTensors blobs;

  [[nodiscard]] Fields param(std::string_view name) const { return spec.fields.message(name); }
  [[nodiscard]] int64_t rank() const { return std::ssize(spec.bottoms[0]); }
  // With that many more axes of length 1 at its end.
  [[nodiscard]] onnx::Value blob(size_t index, int64_t more_axes = 0) const;

  // Throws Fault: export-unsupported.
  [[noreturn]] void refuse(std::string cause, std::string fix) const;
};

struct Translator {
  std::string_view type;
  onnx::Values (*translate)(const Translation&);
};

// Each is in the file of its name.
std::span<const Translator> element_translators();
std::span<const Translator> movement_translators();
std::span<const Translator> product_translators();
std::span<const Translator> statistic_translators();
std::span<const Translator> window_translators();

// Gives the layer's tops. Throws Fault: export-unsupported.
onnx::Values translate_layer(const Translation& translation);

// Whether its nodes serve only the lengths that its first bottom has after the channels.
bool is_made_for_its_size(const LayerSpec& spec);

// For each tap of a window that slides along one axis with no padding, what it sees.
onnx::Values taps_along(const onnx::Value& x, int64_t axis, int64_t size, int64_t stride = 1, int64_t dilation = 1);
// AVE pooling with Caffe's padding and rounding.
onnx::Value pooled_means(const onnx::Value& x, const ops::Window& window, bool rounds_up);

}  // namespace candor::caffe
