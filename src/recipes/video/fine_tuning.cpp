#include "recipes/video/fine_tuning.h"

#include <ATen/ops/scalar_tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "config/flags.h"
#include "diag/phrases.h"
#include "recipes/video/choose_spec.h"
#include "recipes/video/model.h"

namespace candor::video {
namespace {

// "layer3" of "layer3.0.conv1.weight", and "denseblock2" of "features.denseblock2.denselayer1.conv1.weight".
std::string module_of(std::string name) {
  if (name.starts_with("features.")) name.erase(0, name.find('.') + 1);
  return name.substr(0, name.find('.'));
}

std::string first_trained_module(const Config& config, const Architecture& net) {
  if (config.has("ft-begin-module")) return module_of(config.text("ft-begin-module"));
  const int64_t index = config.has("ft-begin-index") ? config.integer("ft-begin-index") : 0;
  if (index == 0) return "";
  if (net.family == "densenet") return index == 5 ? "norm5" : fmt::format("denseblock{}", index);
  return index == 5 ? "fc" : fmt::format("layer{}", index);
}

// Momenta by the name of their parameter, if the checkpoint has one of the right shape for each.
nn::NamedTensors named_momenta(const Tensors& momenta, const Spec& spec, const Job& job) {
  const auto model = build_model(spec);
  std::vector<const nn::Parameter*> parameters;
  for (const nn::Parameter& parameter : model->parameters.all()) {
    if (!parameter.is_statistic) parameters.push_back(&parameter);
  }
  // 2018 lists the frozen parameters too, and 2020 does not.
  if (parameters.size() != momenta.size())
    std::erase_if(parameters, [&](const auto* one) { return job.is_frozen(one->name); });
  if (parameters.size() != momenta.size()) return {};
  nn::NamedTensors state = {{"updates", at::scalar_tensor(1, at::kLong)}};
  for (size_t i = 0; i < momenta.size(); ++i) {
    if (!momenta[i].defined()) continue;
    if (momenta[i].sizes() != at::IntArrayRef(parameters[i]->shape) || !momenta[i].isfinite().all().item<bool>())
      return {};
    state.push_back({"momentum/" + parameters[i]->name, momenta[i]});
  }
  return state;
}

}  // namespace

std::string pixels_text(const PixelScale& pixels) {
  return fmt::format("(0 to 255, less {:.1f}) / {:.3g}", pixels.mean[0], pixels.deviation[0]);
}

std::optional<Sourced<int64_t>> typed_outputs(const Config& config, Generation generation, const Pretrained* pretrained,
                                              Findings& findings) {
  const bool counts_the_weights =
      config.typed("n-finetune-classes") || (generation == Generation::Of2018 && config.has("pretrain-path"));
  for (const char* name : {"n-pretrain-classes", "n-classes"}) {
    if (!config.typed(name) || config.integer(name) == 0 ||
        (name == std::string_view("n-classes") && !counts_the_weights))
      continue;
    if (!config.has("pretrain-path")) {
      findings.add(no_effect(config, name, "it counts the classes of --pretrain-path, and there is none"));
    }
    const int64_t actual = pretrained != nullptr ? pretrained->spec.architecture.outputs : 0;
    if (actual == 0 || actual == config.integer(name)) continue;
    findings.add({.code = Code::FlagConflict,
                  .where = config.origin(name),
                  .message = fmt::format("{} does not match the weights, which have {}", config.as_typed(name),
                                         counted(actual, "class")),
                  .cause = "here that flag counts the classes of the weights, not those of the data",
                  .fix = "leave it out: both numbers are read from the files",
                  .related = {{pretrained->origin, "holds the weights"}}});
  }
  const char* name = counts_the_weights ? "n-finetune-classes" : "n-classes";
  if (!config.typed(name)) return std::nullopt;
  return Sourced<int64_t>{config.integer(name), config.origin(name)};
}

void start_from_pretrained(const Pretrained& pretrained, const Spec& spec, Job& job, Findings& findings) {
  const Spec& old = pretrained.spec;
  const bool keeps_head = !pretrained.is_2d && old.architecture.outputs == spec.architecture.outputs &&
                          (old.classes.empty() || old.classes == spec.classes);
  job.start.weights = fit_to_model(pretrained, spec, keeps_head, findings);
  findings.add(
      {.code = Code::WeightsAdapted,
       .where = pretrained.origin,
       .message = fmt::format("fine-tuning a {}{}, with {} head for {}; pixels are {}", model_name(spec.architecture),
                              pretrained.is_2d ? " inflated from 2-D" : "", keeps_head ? "its own" : "a new",
                              counted(spec.architecture.outputs, "class"), pixels_text(spec.pixels))});
}

void start_from_old_checkpoint(const Pretrained& checkpoint, const Spec& spec, const Request& request, Job& job) {
  job.start.weights = fit_to_model(checkpoint, spec, true, request.findings);
  job.start.epochs = checkpoint.epochs_done;
  if (request.config.text("optimizer") == "sgd") job.optimizer_state = named_momenta(checkpoint.momenta, spec, job);
  request.findings.add(
      {.code = Code::WeightsAdapted,
       .where = checkpoint.origin,
       .message =
           fmt::format("going on with a {} after epoch {}, {} its momentum; the rate follows the flags; pixels are {}",
                       model_name(spec.architecture), job.start.epochs,
                       job.optimizer_state.size() > 1 ? "with" : "without", pixels_text(spec.pixels))});
}

void freeze_early_layers(const Spec& spec, const Request& request, Job& job) {
  const Config& config = request.config;
  const std::string first = first_trained_module(config, spec.architecture);
  if (first.empty()) return;
  const char* flag = config.has("ft-begin-module") ? "ft-begin-module" : "ft-begin-index";
  if (!config.has("pretrain-path") && !config.has("resume-path")) {
    request.findings.add(no_effect(config, flag, "without --pretrain-path, it would freeze random weights"));
    return;
  }
  std::set<std::string> frozen;
  std::vector<std::string> modules;
  const auto model = build_model(spec);
  for (const nn::Parameter& parameter : model->parameters.all()) {
    const std::string module = module_of(parameter.name);
    if (module == first) {
      job.is_frozen = [frozen](const std::string& name) { return frozen.contains(name); };
      return;
    }
    frozen.insert(parameter.name);
    if (modules.empty() || modules.back() != module) modules.push_back(module);
  }
  request.findings.add({.code = Code::Usage,
                        .where = config.origin(flag),
                        .message = fmt::format("the model has no module '{}'", first),
                        .fix = fmt::format("make it one of {}", fmt::join(modules, ", "))});
}

}  // namespace candor::video
