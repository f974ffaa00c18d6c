#include "recipes/detect/pretrained.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include "engine/state_dict.h"
#include "formats/paths.h"
#include "formats/unicode.h"
#include "recipes/detect/caffe_weights.h"
#include "recipes/detect/model.h"
#include "recipes/detect/network.h"
#include "recipes/detect/options.h"
#include "weights/caffe_files.h"

namespace candor::detect {
namespace {

constexpr std::array kVocClasses = {
    "aeroplane",   "bicycle", "bird",  "boat",      "bottle", "bus",         "car",   "cat",  "chair", "cow",
    "diningtable", "dog",     "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"};

Fault not_a_resnet(const Pretrained& pretrained) {
  return Fault({.code = Code::WeightsMismatch,
                .where = pretrained.origin,
                .message = fmt::format("'{}' does not hold a ResNet for images", pretrained.origin.file),
                .cause = contents_text(pretrained.tensors),
                .fix = "give a ResNet-18, -34, -50, -101 or -152 of torchvision, timm or Caffe, or an R-FCN"});
}

Spec spec_from_shapes(const Pretrained& pretrained, bool is_caffe) {
  const auto outputs = [&](const std::string& layer) {
    const Tensor weight = nn::find_tensor(pretrained.tensors, layer + ".weight");
    return weight.defined() && weight.dim() == 4 ? weight.size(0) : 0;
  };
  const auto* const depth = std::ranges::find_if(kDepths, [&](const Depth& each) {
    return each.has_bottlenecks == (outputs("layer1.0.conv3") > 0) &&
           outputs(fmt::format("layer3.{}.conv1", each.blocks[2] - 1)) > 0 &&
           outputs(fmt::format("layer3.{}.conv1", each.blocks[2])) == 0;
  });
  if (depth == kDepths.end() || outputs("conv1") == 0) throw not_a_resnet(pretrained);
  const int64_t classes = (outputs("rfcn_cls") / (kBins * kBins)) - 1;
  Spec spec{.depth = depth->layers,
            .width = outputs("conv1"),
            .is_caffe = is_caffe,
            .folds_norms = true,
            .has_rpn = outputs("rpn_cls_score") > 0,
            .has_head = classes > 0,
            .is_class_aware = outputs("rfcn_bbox") > 8 * kBins * kBins,
            .knows_names = classes == std::ssize(kVocClasses),
            .head_coding = {}};  // py-R-FCN folds its deviations into the layers that it saves
  for (int64_t i = 0; i < classes; ++i)
    spec.classes.push_back(spec.knows_names ? kVocClasses.at(i) : fmt::format("class {}", i + 1));
  if (outputs("rpn_cls_score") == 24) spec.anchor_scales = {4, 8, 16, 32};  // as for COCO
  return spec;
}

// So that a layer gives the same boxes under another coding. Each delta has `run` outputs side by side.
void recode(nn::NamedTensors& tensors, const std::string& layer, const Coding& from, const Coding& to, int64_t run) {
  if (from.mean == to.mean && from.deviation == to.deviation) return;
  for (auto& [name, value] : tensors) {
    if (!name.starts_with(layer)) continue;
    const Tensor changed = value.to(at::kFloat).contiguous().clone();
    for (size_t i = 0; i < from.mean.size(); ++i) {
      const Tensor own = changed.unflatten(0, {-1, 4, run}).select(1, static_cast<int64_t>(i));
      own.mul_(from.deviation[i] / to.deviation[i]);
      if (name.ends_with(".bias")) own.add_((from.mean[i] - to.mean[i]) / to.deviation[i]);
    }
    value = changed;
  }
}

}  // namespace

Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings) {
  const Path path = config.text(option);
  Pretrained pretrained{.origin = weights_origin(config, option)};
  if (folded_extension(path) == ".caffemodel" || weights::is_caffemodel(path)) {
    pretrained.tensors = read_caffe_weights(path);
    pretrained.spec = spec_from_shapes(pretrained, true);
  } else {
    const ForeignWeights file = read_foreign_weights(config, option);
    pretrained.tensors = model_in(file.tensors, {"layer1.0."}, pretrained.origin, findings).tensors;
    pretrained.spec = spec_from_shapes(pretrained, false);
    pretrained.is_described = !file.spec.is_null();
    if (pretrained.is_described) {
      pretrained.spec = Spec::from_json(file.spec);
    } else {
      pretrained.spec.pixels = published_pixel_statistics(config, option, file, pretrained.tensors, findings);
    }
    pretrained.epochs = file.epochs();
  }
  Spec& spec = pretrained.spec;
  if (!pretrained.is_described) {
    if (config.typed("anchor-scales")) spec.anchor_scales = numbers_of(config, "anchor-scales");
    if (config.typed("anchor-ratios")) spec.anchor_ratios = numbers_of(config, "anchor-ratios");
  }
  require_agreement(typed_depth(config) == spec.depth, config, "backbone", fmt::format("are a ResNet-{}", spec.depth),
                    pretrained.origin, findings);
  require_agreement(config.has("width") && config.integer("width") == spec.width, config, "width",
                    fmt::format("have a width of {}", spec.width), pretrained.origin, findings);
  return pretrained;
}

bool has_same_classes(const Spec& a, const Spec& b) {
  if (!a.knows_names || !b.knows_names) return a.class_count() == b.class_count();
  return std::ranges::equal(a.classes, b.classes, {}, folded, folded);
}

Kept::Kept(const Spec& old, const Spec& spec)
    : rpn(old.has_rpn && old.anchor_scales == spec.anchor_scales && old.anchor_ratios == spec.anchor_ratios),
      scores(old.has_head && has_same_classes(old, spec)),
      boxes(old.has_head && old.is_class_aware == spec.is_class_aware && (scores || !spec.is_class_aware)) {}

nn::NamedTensors fit_to_model(const Pretrained& pretrained, const Spec& spec, Findings& findings) {
  const Spec& old = pretrained.spec;
  const Kept kept(old, spec);
  const bool lacks_last_stage = old.has_rpn && !old.has_head;
  const auto is_skipped = [&](const std::string& name) {
    if (is_of_rpn(name)) return !spec.has_rpn || !(name.starts_with("rpn_conv") ? old.has_rpn : kept.rpn);
    if (name.starts_with("layer4.")) return !spec.has_head || lacks_last_stage;
    if (!is_of_head(name)) return name.starts_with("fc.");
    return !spec.has_head || !(name.starts_with("rfcn_cls")    ? kept.scores
                               : name.starts_with("rfcn_bbox") ? kept.boxes
                                                               : old.has_head);
  };
  nn::NamedTensors tensors =
      fit_tensors(pretrained.tensors, build_model(spec)->parameters, is_skipped, pretrained.origin, findings);
  recode(tensors, "rpn_bbox_pred.", old.rpn_coding, spec.rpn_coding, 1);
  recode(tensors, "rfcn_bbox.", old.head_coding, spec.head_coding, kBins * kBins);
  return tensors;
}

}  // namespace candor::detect
