#pragma once

#include <map>

#include "nn/parameters.h"
#include "recipes/caffe/layers/layer.h"
#include "weights/onnx/operators.h"

// Translates Caffe's layers to ONNX nodes. A translation uses only its bottoms' ranks, so that the graph accepts other
// input sizes, unless is_made_for_its_size() is true.
namespace candor::caffe {

// One layer that is being translated. It has already been made, so its fields are valid.
struct Translation {
  const LayerSpec& spec;
  const Layer& layer;
  onnx::Graph& graph;
  onnx::Values in;
  nn::NamedTensors blobs;

  [[nodiscard]] Fields param(std::string_view name) const { return spec.fields.message(name); }
  [[nodiscard]] int64_t rank() const { return std::ssize(spec.bottoms[0]); }
  // Returns a parameter as a graph weight, with `more_axes` axes of length 1 appended.
  [[nodiscard]] onnx::Value blob(size_t index, int64_t more_axes = 0) const;

  // Throws Fault: export-unsupported.
  [[noreturn]] void refuse(std::string cause, std::string fix) const;
};

// Maps a layer type to the function that translates it.
using Translators = std::map<std::string_view, onnx::Values (*)(const Translation&)>;

// Each family of translators is defined in the file of the same name.
Translators element_translators();
Translators movement_translators();
Translators product_translators();
Translators statistic_translators();
Translators window_translators();

// Adds the layer's nodes to the graph, and returns its tops. Throws Fault: export-unsupported.
onnx::Values translate_layer(const Translation& translation);

// Whether the layer's nodes work only at the spatial size of its first bottom.
bool is_made_for_its_size(const LayerSpec& spec);

// Returns the strided slice of `x` that each tap reads, for an unpadded window that slides along `axis`.
onnx::Values taps_along(const onnx::Value& x, int64_t axis, int64_t size, int64_t stride = 1, int64_t dilation = 1);
// AVE pooling with Caffe's padding and rounding.
onnx::Value pooled_means(const onnx::Value& x, const ops::Window& window, bool rounds_up);

}  // namespace candor::caffe
