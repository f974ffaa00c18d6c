#include "recipes/classify/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "config/flags.h"
#include "data/clips/gather.h"
#include "data/readers/images/images.h"
#include "diag/carry_on.h"
#include "diag/phrases.h"
#include "engine/open_choices.h"
#include "engine/pretrained/state_dict.h"
#include "engine/train/batch_plan.h"
#include "models/models.h"
#include "recipes/classify/network.h"
#include "tasks/classify/jobs.h"
#include "tasks/classify/options.h"

namespace candor::classify {

namespace opt {

// clang-format off
constexpr FileOption kData{{.name = "data", .help = "a folder of images for each class, or a CSV file of paths and labels"}};
constexpr TextOption kModel{{.name = "model", .help = "the backbone, such as resnet50; else that of the weights, or resnet18"}};
constexpr Option<int64_t> kSize{{.name = "size", .help = "the side that images are resized and cropped to; else chosen to suit them", .least = 16, .most = 4096}};
constexpr FileOption kFineTune{{.name = "pretrain-path", .help = "weights to fine-tune: a file, a run, or hf:OWNER/NAME"}};
constexpr Option<bool> kFreezeBackbone{{.name = "freeze-backbone", .help = "fine-tune only the last layer"}};
constexpr Option<double> kCropMinScale{{.name = "crop-min-scale", .help = "the least share of an image's area that a random crop keeps", .fallback = "0.5", .least = 0.01, .most = 1}};
constexpr Option<bool> kNoHflip{{.name = "no-hflip", .help = "never mirror; for classes such as digits or letters"}};
constexpr Option<bool> kColorjitter{{.name = "colorjitter", .help = "vary brightness, contrast and saturation by up to 40%"}};
constexpr Option<int64_t> kTopK{{.name = "top-k", .help = "classes to list for each image", .fallback = "5", .least = 1, .role = OptionRole::Command}};
constexpr Option<bool> kFeatures{{.name = "features", .help = "predict: give the features before the head too", .role = OptionRole::Command, .is_for_predict = true}};
// clang-format on

}  // namespace opt

namespace {

ClipSource image_source(const Config& config) {
  if (!config.has(opt::kData))
    throw Fault({.code = Code::Usage,
                 .message = "no data is named",
                 .fix = "pass --data DIR, where DIR has a folder of images for each class"});
  const auto list = [](const Config& flags, bool with_test, Findings& findings) {
    return list_images({flags.path(opt::kData).value(), with_test, flags.is_on(opt::kSkipBad)}, findings);
  };
  return {list, config.file_origin(opt::kData), config.value(opt::kData), "image"};
}

ScoringPlan plan_of(const Config& config, int64_t top_k) {
  return {.windows_per_pass = largest_shard(config.value(opt::kBatchSize)),
          .options = {.top_k = top_k, .with_features = config.is_on(opt::kFeatures)}};
}

// Applies --model, which must agree with the weights if there are any.
Network choose_network(const Config& config, const Weights* weights, Findings& findings) {
  if (weights != nullptr) {
    const std::string name = models::name_of(weights->network.backbone);
    require_agreement(config.get(opt::kModel) == name, config, opt::kModel, "are of a " + name, weights->origin,
                      findings);
    return weights->network;
  }
  const std::string name = config.get(opt::kModel).value_or("resnet18");
  if (const auto backbone = models::config_named(name)) return network_on(*backbone);
  throw Fault({.code = Code::Usage,
               .where = config.origin(opt::kModel),
               .message = fmt::format("there is no model '{}'", name),
               .fix = fmt::format("make it one of {}", fmt::join(models::backbone_names(), ", "))});
}

// Images are not enlarged beyond the median short side, unless the weights were trained at another size.
void choose_defaults(const Request& request, const Clips& images, const Weights* weights) {
  Config& config = request.config;
  const OpenChoices open(config, {opt::kSize});
  std::vector<int64_t> sides;
  for (const Clip& image : images) sides.push_back(std::min(image.facts.width, image.facts.height));
  std::ranges::sort(sides);
  config.choose(opt::kSize, weights != nullptr ? weights->network.spec.clip.size
                                               : std::clamp<int64_t>(sides[sides.size() / 2] / 32 * 32, 32, 224));
  const int64_t count = request.result.at("data").at("train");
  config.choose(opt::kBatchSize, std::clamp<int64_t>(std::bit_floor(static_cast<uint64_t>(count / 16)), 4,
                                                     request.machine.device.is_cuda() ? 128 : 32));
  config.choose(opt::kEpochs, weights != nullptr ? 10 : 40);
  config.choose(opt::kOptimizer, "adamw");
  const bool is_sgd = config.value(opt::kOptimizer) == "sgd";
  const bool keeps_features = weights != nullptr && !config.is_on(opt::kFreezeBackbone);
  config.choose(opt::kLr, is_sgd ? (keeps_features ? 0.01 : 0.05) : (keeps_features ? 5e-4 : 1e-3));
  config.choose(opt::kWeightDecay, config.value(opt::kOptimizer) == "adamw" ? 0.05 : 1e-4);
  open.report(training_reason(weights != nullptr, count, "image"), request.findings);
}

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  const Config& config = request.config;
  Findings& findings = request.findings;
  const bool fine_tunes = resumed_spec == nullptr && config.has(opt::kFineTune);
  std::optional<Weights> weights;
  if (resumed_spec != nullptr)
    weights = Weights{{.origin = {.file = config.value(opt::kOut)}}, Network::from_json(*resumed_spec)};
  if (fine_tunes) weights = carry_on(findings, [&] { return read_weights(config, opt::kFineTune, findings); });
  Network network = choose_network(config, weights ? &*weights : nullptr, findings);

  const std::optional<ClipSet> data =
      gather_for_training(image_source(config), request.data(), resumed_spec == nullptr);
  if (!data) return std::nullopt;
  check_labels(*data, std::nullopt, findings);
  if (fine_tunes && !weights) return std::nullopt;
  choose_defaults(request, data->clips, weights ? &*weights : nullptr);
  Spec& spec = network.spec;
  spec.clip.size = config.value(opt::kSize);
  spec.classes = names_of(data->classes);
  spec.outputs = std::ssize(spec.classes);

  Job job{.start = {network.to_json()}, .size_flags = {{opt::kSize, spec.clip.size}}};
  const std::string name = request.result["model"] = models::name_of(network.backbone);
  if (fine_tunes) {
    const bool keeps_head = weights->network.spec.classes == spec.classes;
    job.start.weights = weights->fit(*network.build(), keeps_head ? "" : spec.head, findings);
    findings.add({.code = Code::WeightsAdapted,
                  .where = weights->origin,
                  .message = fmt::format("fine-tuning a {}, with {} head for {}", name,
                                         keeps_head ? "its own" : "a new", counted(spec.outputs, "class"))});
  }
  if (!config.has(opt::kFineTune)) {
    note_no_effect(config, {opt::kFreezeBackbone}, "without --pretrain-path, it would freeze random weights", findings);
  } else if (config.is_on(opt::kFreezeBackbone)) {
    job.is_frozen = [head = spec.head + "."](const std::string& parameter) { return !parameter.starts_with(head); };
  }
  const Augmentation augmentation{.least_area = config.value(opt::kCropMinScale),
                                  .mirrors = !config.is_on(opt::kNoHflip),
                                  .jitters_colours = config.is_on(opt::kColorjitter)};
  const ScoringPlan plan = plan_of(config, 0);
  add_data(*data, spec, augmentation, {plan, plan, plan}, job);
  return job;
}

std::optional<Trained> import_classifier(const Request& request) {
  const Weights weights = read_weights(request.config, opt::kWeights, request.findings);
  Network network = choose_network(request.config, &weights, request.findings);
  require_head(network.spec, weights.origin, "classify");
  if (request.config.is_explicit(opt::kSize)) network.spec.clip.size = request.config.value(opt::kSize);
  request.config.choose(opt::kBatchSize, 32);
  Trained trained{network.to_json(), weights.fit(*network.build(), "", request.findings), weights.epochs};
  return request.findings.has_errors() ? std::nullopt : std::optional(std::move(trained));
}

std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored) {
  Config& config = request.config;
  const bool is_new_data = config.is_explicit(opt::kData);
  if (is_new_data) config.forget_data();
  auto data = gather_for_scoring(image_source(config), request.data(), Split::Validation, is_new_data,
                                 "name other images with --data");
  if (!data) return std::nullopt;
  ScoringPlan plan = plan_of(config, config.value(opt::kTopK));
  plan.options.results_file = "val.json";
  return scoring_of(std::move(*data), Network::from_json(stored).spec, plan, request);
}

Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  const auto list = [&](const std::string& input) { return images_at(input, request.findings); };
  return classify_inputs(inputs, list, Network::from_json(stored).spec,
                         plan_of(request.config, request.config.value(opt::kTopK)), request, model, context);
}

SampleDrawer image_drawer(const Config& config) {
  return listed_clip_drawer([&config] {
    Findings known;
    return image_source(config).list(config, true, known);
  });
}

}  // namespace

const Recipe& recipe() {
  using namespace opt;
  static const Recipe row{
      .name = "classify",
      .summary = "ResNets that classify images",
      .example = "--data pets --pretrain-path hf:timm/resnet18.a1_in1k",
      .metric = {"accuracy"},
      .options = engine_options().with({.options = {kData, kModel, kSize, kFineTune, kFreezeBackbone, kCropMinScale,
                                                    kNoHflip, kColorjitter, kTopK, kFeatures, kClasses}}),
      .prepare = prepare,
      .build = [](const Json& spec) { return Network::from_json(spec).build(); },
      .prepare_scoring = prepare_scoring,
      .predict = predict,
      .write_demo = write_demo,
      .import_weights = import_classifier,
      .recognise = recognise_images,
      .sample_drawer = image_drawer,
      .legacy = {.lay_out_export = [](const Json&, nn::NamedTensors& tensors, Json&) { add_norm_counters(tensors); }}};
  return row;
}

}  // namespace candor::classify
