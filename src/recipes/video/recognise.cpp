#include "recipes/video/recognise.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "diag/finding.h"
#include "diag/phrases.h"
#include "engine/state_dict.h"

namespace candor::video {
namespace {

Tensor first_of(const nn::NamedTensors& tensors, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (Tensor tensor = nn::find_tensor(tensors, name); tensor.defined()) return tensor;
  }
  return {};
}

class Recogniser {
 public:
  Recogniser(const nn::NamedTensors& tensors, const Origin& file) : tensors_(tensors), file_(file) {}

  Architecture recognise() {
    const Tensor stem = stem_weight(tensors_);
    const bool is_dense = has("features.denseblock1.denselayer1.conv1.weight");
    if (!stem.defined() || !(is_dense || has("layer1.0.conv1.weight") || has("layer1.0.conv1_s.weight")))
      refuse(contents());
    if (stem.dim() < 4 || stem.dim() > 5 || stem.size(-1) != 7 || stem.size(1) < 2 || stem.size(1) > 3) {
      refuse(fmt::format("its first convolution is {}, where these models have a 7x7 one on RGB or flow",
                         shape_text(stem.sizes())));
    }
    net_.channels = stem.size(1);
    net_.stem_width = stem.size(0);
    if (stem.dim() == 5) net_.stem_time_size = stem.size(2);
    if (is_dense) {
      net_.family = "densenet";
      recognise_depth("features.denseblock{}.denselayer{}.", 1, false);
    } else {
      recognise_resnet();
    }
    if (has(net_.head() + ".weight")) net_.outputs = size(net_.head() + ".weight", 0);
    return net_;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    throw Fault({.code = Code::WeightsMismatch,
                 .where = file_,
                 .message = fmt::format("'{}' holds no model of this recipe", file_.file),
                 .cause = cause,
                 .fix = "give a 3D ResNet, or a 2-D one with torchvision's names such as hf:timm/resnet18.a1_in1k"});
  }

  [[nodiscard]] std::string contents() const {
    if (tensors_.empty()) return "it holds no tensors";
    std::vector<std::string> names;
    for (const auto& [name, value] : tensors_) names.push_back(name);
    return fmt::format("its {} are named {}", counted(std::ssize(names), "tensor"), quoted_list(names, 3));
  }

  [[nodiscard]] bool has(const std::string& name) const { return nn::find_tensor(tensors_, name).defined(); }

  [[nodiscard]] int64_t size(const std::string& name, int64_t axis) const {
    const Tensor tensor = nn::find_tensor(tensors_, name);
    if (!tensor.defined() || tensor.dim() <= axis || tensor.size(axis) == 0) refuse("it has no usable " + name);
    return tensor.size(axis);
  }

  void recognise_depth(std::string_view pattern, int64_t first_index, bool bottleneck) {
    std::array<int64_t, 4> blocks{};
    for (size_t stage = 0; stage < blocks.size(); ++stage) {
      const auto is_in_next_block = [&](const nn::NamedTensor& tensor) {
        return tensor.name.starts_with(fmt::format(fmt::runtime(pattern), stage + 1, blocks.at(stage) + first_index));
      };
      while (std::ranges::any_of(tensors_, is_in_next_block)) ++blocks.at(stage);
    }
    for (const Depth& depth : depths_of(net_.family)) {
      if (depth.blocks != blocks || depth.bottleneck != bottleneck) continue;
      net_.depth = depth.depth;
      return;
    }
    refuse(fmt::format("its stages have {} blocks, and no {} has those", fmt::join(blocks, ", "), net_.family));
  }

  void recognise_resnet() {
    const bool bottleneck = has("layer1.0.conv3.weight");
    net_.shortcut = has("layer2.0.downsample.0.weight") ? "B" : "A";
    if (has("conv1_s.weight")) {
      net_.family = "resnet2p1d";
      net_.stem_width = size("conv1_t.weight", 0);
      net_.stem_time_size = size("conv1_t.weight", 2);
    } else if (size("layer2.0.bn1.weight", 0) != size("layer2.0.conv1.weight", 0)) {
      net_.family = "preresnet";
    } else if (bottleneck && size("layer1.0.conv2.weight", 0) > size("layer1.0.conv2.weight", 1)) {
      net_.family = "resnext";
      net_.cardinality = size("layer1.0.conv2.weight", 0) / size("layer1.0.conv2.weight", 1);
    } else if (bottleneck && size("layer1.0.conv3.weight", 0) == 2 * size("layer1.0.conv3.weight", 1)) {
      net_.family = "wideresnet";
      net_.wide_k = std::max<int64_t>(size("layer1.0.conv3.weight", 1) / 64, 1);
    }
    recognise_depth("layer{}.{}.", 0, bottleneck);
    if (net_.family == "resnext" || net_.family == "wideresnet") return;
    const int64_t width = size(net_.family == "resnet2p1d" ? "layer4.0.conv2_t.weight" : "layer4.0.conv2.weight", 0);
    if (width < 8) refuse(fmt::format("its last stage is only {} wide", width));
    net_.widen_factor = static_cast<double>(width) / 512;
  }

  const nn::NamedTensors& tensors_;
  const Origin& file_;
  Architecture net_;
};

}  // namespace

Architecture recognise_architecture(const nn::NamedTensors& tensors, const Origin& file) {
  return Recogniser(tensors, file).recognise();
}

Tensor stem_weight(const nn::NamedTensors& tensors) {
  return first_of(tensors, {"conv1.weight", "conv1_s.weight", "features.conv1.weight"});
}

std::optional<double> estimate_input_spread(const nn::NamedTensors& tensors) {
  return input_spread(stem_weight(tensors),
                      first_of(tensors, {"bn1.running_var", "bn1_s.running_var", "features.norm1.running_var"}));
}

}  // namespace candor::video
