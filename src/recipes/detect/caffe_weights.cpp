#include "recipes/detect/caffe_weights.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include <charconv>

#include "engine/tensor_file.h"
#include "weights/caffe_files.h"

namespace candor::detect {
namespace {

// From "4f_branch2a" or "4b22_branch1". `kind` is "conv" or "bn". Empty if it is no such name.
std::string name_in_block(std::string_view name, std::string_view kind) {
  const size_t end = name.find("_branch");
  if (end == std::string_view::npos || end < 2 || name[0] < '2' || name[0] > '5') return "";
  int block = name[1] - 'a';
  if (end > 2) std::from_chars(&name[2], &name[end], block);
  const std::string prefix = fmt::format("layer{}.{}", name[0] - '1', block);
  if (name.ends_with("_branch1")) return fmt::format("{}.downsample.{}", prefix, kind == "bn" ? 1 : 0);
  return fmt::format("{}.{}{}", prefix, kind, name.back() - 'a' + 1);
}

std::string own_layer_name(const std::string& name) {
  if (name == "bn_conv1" || name == "scale_conv1") return "bn1";
  if (name == "rpn_conv/3x3") return "rpn_conv";
  if (name == "fc1000") return "fc";
  for (const std::string_view prefix : {"res", "bn", "scale"}) {
    if (!name.starts_with(prefix)) continue;
    const std::string own =
        name_in_block(std::string_view(name).substr(prefix.size()), prefix == "res" ? "conv" : "bn");
    if (!own.empty()) return own;
  }
  return name;
}

}  // namespace

nn::NamedTensors read_caffe_weights(const Path& path) {
  nn::NamedTensors tensors;
  for (const weights::CaffeLayer& layer : weights::read_caffemodel(path).layers) {
    const std::string name = own_layer_name(layer.name);
    const auto vector = [&](size_t i) { return tensor_from(layer.blobs[i]).flatten(); };
    if (layer.name.starts_with("bn") && layer.blobs.size() == 3 && layer.blobs[2].values.size() == 1) {
      const float weight = layer.blobs[2].values[0];  // Caffe keeps sums, and what to divide them by
      tensors.push_back({name + ".running_mean", vector(0) * (weight == 0 ? 0 : 1 / weight)});
      tensors.push_back({name + ".running_var", vector(1) * (weight == 0 ? 0 : 1 / weight)});
      continue;
    }
    tensors.push_back({name + ".weight", layer.name.starts_with("scale") ? vector(0) : tensor_from(layer.blobs[0])});
    if (layer.blobs.size() > 1) tensors.push_back({name + ".bias", vector(1)});
  }

  if (const Tensor first = nn::find_tensor(tensors, "conv1.weight"); first.defined() && first.dim() == 4)
    first.copy_(first.flip(1));
  const Tensor bias = nn::find_tensor(tensors, "conv1.bias");
  const Tensor mean = nn::find_tensor(tensors, "bn1.running_mean");
  if (bias.defined() && mean.defined() && bias.sizes() == mean.sizes()) {
    mean.sub_(bias);
    std::erase_if(tensors, [](const nn::NamedTensor& tensor) { return tensor.name == "conv1.bias"; });
  }
  return tensors;
}

}  // namespace candor::detect
