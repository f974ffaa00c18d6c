#include "recipes/chat/pretrained.h"

#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include "engine/foreign_weights.h"
#include "engine/state_dict.h"
#include "recipes/chat/model.h"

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

Spec spec_of(const ForeignWeights& file, const nn::NamedTensors& tensors) {
  if (!file.spec.is_null()) return Spec::from_json(file.spec);
  const Tensor head = nn::find_tensor(tensors, "head.weight");
  if (!file.texts.contains("vocabulary") || !head.defined() || head.dim() != 2) {
    const auto net = file.texts.find("torch7");
    if (net != file.texts.end())
      throw mismatch(fmt::format("the weights are of a {}, not of a chat model", net->second));
    throw mismatch("the weights carry no vocabulary", "without it, nothing tells which word a row stands for");
  }
  Spec spec{.architecture = {.hidden_size = head.size(1)}, .reading = {.as_neuralconvo = true}};
  while (nn::find_tensor(tensors, fmt::format("encoder.lstm.weight_ih_l{}", spec.architecture.layers)).defined())
    ++spec.architecture.layers;
  Json described = spec.to_json();
  described["vocabulary"] = Json::parse(file.texts.at("vocabulary"), nullptr, false);
  return Spec::from_json(described);
}

nn::NamedTensors with_biases_summed(nn::NamedTensors tensors) {
  for (auto& [name, value] : tensors) {
    const std::string second_name = second_bias_of(name);
    const Tensor second = second_name.empty() ? Tensor() : nn::find_tensor(tensors, second_name);
    value = value.to(at::kFloat);
    if (!second.defined()) continue;
    if (second.sizes() != value.sizes())
      throw mismatch(fmt::format("'{}' and '{}' differ in shape", name, second_name));
    value = value.add(second.to(at::kFloat));
  }
  return tensors;
}

}  // namespace

Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings) {
  const ForeignWeights file = read_foreign_weights(config, option);
  Pretrained pretrained{.origin = weights_origin(config, option)};
  pretrained.epochs = file.epochs();
  try {
    const nn::NamedTensors tensors =
        with_biases_summed(model_in(file.tensors, {"encoder.", "decoder."}, pretrained.origin, findings).tensors);
    pretrained.spec = spec_of(file, tensors);
    Findings misfits;
    pretrained.weights = fit_tensors(
        tensors, Seq2Seq(pretrained.spec).parameters, [](const std::string&) { return false; }, pretrained.origin,
        misfits);
    for (const Finding& misfit : misfits.all()) {
      if (severity_of(misfit) == Severity::Error) throw Fault(misfit);
    }
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    finding.where.file = pretrained.origin.file;
    throw Fault(finding);
  }
  return pretrained;
}

Finding how_weights_are_read(const Origin& weights, const Spec& spec, std::string_view more) {
  return {.code = Code::WeightsAdapted,
          .where = weights,
          .message = fmt::format("an {} with a vocabulary of {}{}{}", spec.model_name(), spec.vocabulary.size(), more,
                                 spec.reading.as_neuralconvo ? "; text is read by neuralconvo's rules" : "")};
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
