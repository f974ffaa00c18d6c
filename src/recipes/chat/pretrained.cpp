#include "recipes/chat/pretrained.h"

#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "engine/foreign_weights.h"
#include "recipes/chat/model.h"
#include "rules/finite.h"

namespace candor::chat {
namespace {

constexpr std::string_view kFirstBias = "bias_ih";

// "" unless `name` is an LSTM's bias.
std::string second_bias_of(std::string name) {
  const size_t place = name.find(kFirstBias);
  return place == std::string::npos ? "" : name.replace(place, kFirstBias.size(), "bias_hh");
}

Fault mismatch(std::string message, std::string cause = "") {
  return Fault({.code = Code::WeightsMismatch,
                .message = std::move(message),
                .cause = std::move(cause),
                .fix = "name a run of `candor train chat`, an export of one, or neuralconvo's model.t7"});
}

Tensor tensor_named(const ForeignWeights& file, const std::string& name) {
  const Tensor nested = nn::find_tensor(file.tensors, "state_dict/" + name);
  return nested.defined() ? nested : nn::find_tensor(file.tensors, name);
}

Spec spec_of(const ForeignWeights& file) {
  if (!file.spec.is_null()) return Spec::from_json(file.spec);
  const Tensor head = tensor_named(file, "head.weight");
  if (!file.texts.contains("vocabulary") || !head.defined() || head.dim() != 2) {
    const auto net = file.texts.find("torch7");
    if (net != file.texts.end())
      throw mismatch(fmt::format("the weights are of a {}, not of a chat model", net->second));
    throw mismatch("the weights carry no vocabulary", "without it, nothing tells which word a row stands for");
  }
  Spec spec{.architecture = {.hidden_size = head.size(1)}, .reading = {.as_neuralconvo = true}};
  while (tensor_named(file, fmt::format("encoder.lstm.weight_ih_l{}", spec.architecture.layers)).defined())
    ++spec.architecture.layers;
  Json described = spec.to_json();
  described["vocabulary"] = Json::parse(file.texts.at("vocabulary"), nullptr, false);
  return Spec::from_json(described);
}

Tensor checked_tensor(const ForeignWeights& file, const std::string& name, const Shape& shape) {
  const Tensor value = tensor_named(file, name);
  if (!value.defined()) throw mismatch(fmt::format("the weights lack '{}'", name));
  if (value.sizes() != at::IntArrayRef(shape))
    throw mismatch(fmt::format("'{}' is {}, not {}", name, shape_text(value.sizes()), shape_text(shape)));
  if (!rules::find_non_finite(value)) return value.to(at::kFloat);
  throw Fault({.code = Code::WeightsNonFinite,
               .where = {.layer = name},
               .message = fmt::format("the weights hold NaN or Inf, in '{}'", name),
               .fix = "take an earlier checkpoint of the run that wrote them"});
}

}  // namespace

Pretrained read_pretrained(const Config& config, std::string_view option) {
  const ForeignWeights file = read_foreign_weights(config, option);
  Pretrained pretrained{.origin = weights_origin(config, option)};
  pretrained.epochs = file.epochs();
  try {
    pretrained.spec = spec_of(file);
    const Seq2Seq model(pretrained.spec);
    for (const nn::Parameter& parameter : model.parameters.all()) {
      Tensor value = checked_tensor(file, parameter.name, parameter.shape);
      if (const std::string second = second_bias_of(parameter.name);
          !second.empty() && tensor_named(file, second).defined())
        value = value.add(checked_tensor(file, second, parameter.shape));
      pretrained.weights.push_back({parameter.name, value});
    }
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    finding.where.file = pretrained.origin.file;
    throw Fault(finding);
  }
  return pretrained;
}

nn::NamedTensors with_new_words(const Pretrained& pretrained, const Spec& spec, Rng rng) {
  nn::NamedTensors weights;
  const Seq2Seq model(spec);
  for (const nn::Parameter& parameter : model.parameters.all()) {
    const Tensor old = nn::find_tensor(pretrained.weights, parameter.name);
    const Tensor value = old.size(0) == parameter.shape[0] ? old : parameter.initial_value(rng.fork(parameter.name));
    if (!value.is_same(old)) {
      if (parameter.name == "head.bias") value.fill_(old.slice(0, kEnd).min());
      value.narrow(0, 0, old.size(0)).copy_(old);
    }
    weights.push_back({parameter.name, value});
  }
  return weights;
}

void add_second_biases(nn::NamedTensors& weights) {
  for (auto weight = weights.begin(); weight != weights.end(); ++weight) {
    if (const std::string second = second_bias_of(weight->name); !second.empty())
      weight = weights.insert(weight + 1, {second, at::zeros_like(weight->value)});
  }
}

}  // namespace candor::chat
