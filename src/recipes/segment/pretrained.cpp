#include "recipes/segment/pretrained.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include "tasks/segment/model.h"

namespace candor::segment {
namespace {

constexpr const char* kFirstWeight = "down1.conv1.weight";
constexpr double kOldThreshold = 0.85;

Fault not_a_unet(const Pretrained& pretrained, bool is_chatbot) {
  return Fault(
      {.code = Code::WeightsMismatch,
       .where = pretrained.origin,
       .message = fmt::format("'{}' does not hold this recipe's U-Net", pretrained.origin.file),
       .cause = is_chatbot ? "it holds a seq2seq chatbot" : contents_text(pretrained.tensors),
       .fix = is_chatbot ? "give it to the recipe `chat`"
                         : fmt::format("name its tensors as an export does, from '{}' to 'head.bias'", kFirstWeight)});
}

Spec spec_from_shapes(const Pretrained& pretrained, const std::string& torch7_kind) {
  const Tensor first = nn::find_tensor(pretrained.tensors, kFirstWeight);
  const Tensor head = nn::find_tensor(pretrained.tensors, "head.weight");
  const auto is_filter = [](const Tensor& weight, int64_t least_outputs) {
    return weight.defined() && weight.dim() == 4 && weight.numel() > 0 && weight.size(0) >= least_outputs &&
           weight.size(0) <= 1024 && weight.size(1) <= 256;
  };
  if (!is_filter(first, 1) || !is_filter(head, 2)) throw not_a_unet(pretrained, torch7_kind == "seq2seq");
  Spec spec{.channels = static_cast<int>(first.size(1)),
            .classes = static_cast<int>(head.size(0)),
            .width = static_cast<int>(first.size(0))};
  spec.class_weights.assign(spec.classes, 1);
  spec.class_thresholds = spec.class_weights;
  if (torch7_kind != "unet") return spec;
  spec.filter = media::Filter::Torch7Cubic;
  if (spec.classes == 2) spec.class_thresholds = {1 - kOldThreshold, kOldThreshold};
  return spec;
}

}  // namespace

Pretrained read_pretrained(const Config& config, const FileOption& option, Findings& findings) {
  ForeignWeights file = read_foreign_weights(config, option);
  Pretrained pretrained{weights_in(file, {"down1."}, findings)};
  pretrained.spec = spec_from_shapes(pretrained, file.texts["torch7"]);
  if (pretrained.is_described) pretrained.spec = Spec::from_json(file.spec);
  return pretrained;
}

nn::NamedTensors fit_to_model(Pretrained pretrained, const Spec& spec, bool with_head, Findings& findings) {
  for (auto& [name, value] : pretrained.tensors) {
    // The filters are summed and divided among the new channels, so a grey image gives the same output as before.
    if (name == kFirstWeight && value.size(1) != spec.channels)
      value = value.to(at::kFloat).sum(1, true).repeat({1, spec.channels, 1, 1}) / spec.channels;
  }
  return pretrained.fit(*build_model(spec), with_head ? "" : "head", findings);
}

}  // namespace candor::segment
