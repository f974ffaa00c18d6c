#include "recipes/detect/recipe.h"

#include <fmt/format.h>

#include "data/boxes/drawing.h"
#include "data/readers/boxes/reader.h"
#include "engine/pretrained/state_dict.h"
#include "recipes/detect/flags.h"
#include "recipes/detect/old_tool.h"
#include "tasks/detect/predict.h"
#include "tasks/detect/results.h"
#include "tasks/detect/rfcn/model.h"

namespace candor::detect {
namespace {

OptionTable own_options() {
  using namespace opt;
  // clang-format off
  return {.options = {kData, kVoc, kCoco, kImages, kTrainSet, kValSet, kTestSet, kClasses, kProposals, kValProposals,
                      kBackbone, kWidth, kPretrainPath, kClassAware, kScale, kMaxSize, kTrainScales, kNoFlip,
                      kAnchorScales, kAnchorRatios, kMinSize, kOhem, kAlternate, kPart, kMeasureTargets,
                      kScaleRpnTargets, kDropSteps, opt::kRegions, kFgFraction, kFgOverlap, kBgOverlap,
                      kBgLeastOverlap, kRpnAnchors, kRpnFgFraction, kRpnFgOverlap, kRpnBgOverlap, kRpnCandidates,
                      kRpnNms, kRpnProposals, kTestRpnCandidates, kTestRpnNms, kTestRpnProposals, kTestMinSize, kNms,
                      kMaxDetections, kThreshold, kNoPictures, kImdb, kCfg, kSet, kSolver, kDef, kGpu, kRand, kNetName,
                      kModel, kWait, kComp, kVis},
         // clang-format on
         .aliases = {{"iters", kMaxSteps},
                     {"net", kWeights},
                     {"num_dets", kMaxDetections},
                     {"rpn_file", kValProposals},
                     {"imdb_test", kValSet},
                     {"cpu", kDevice, "cpu"}}};
}

std::string explain_metrics(const Json& metrics) {
  const auto of = [&](const char* name) { return metrics.at(name).get<double>(); };
  return fmt::format(
      "mAP {:.3f} at IoU 0.5, {:.3f} by VOC07's 11 points, {:.3f} by COCO's; {:.1f}% of the objects are proposed",
      of("map"), of("map_voc07"), of("map_coco"), 100 * of("proposal_recall"));
}

Predictions predict(const Request& request, const Json& spec, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  return predict_images(request, detector_of(Spec::from_json(spec)), model, context, inputs);
}

// Returns the five runs of --alternate. The last run keeps the backbone and the head of the one before, so it is a
// whole detector.
std::vector<Stage> alternating_stages(const Config& config, const Path& run) {
  if (!config.is_on(opt::kAlternate)) return {};
  const auto stage = [&](std::string title, const Path& out, std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--alternate=false", "--measure-targets", "--out", out});
    return Stage{std::move(title), std::move(flags)};
  };
  const auto folder = [&](int number) { return run / fmt::format("stage{}", number); };
  // An empty path cancels --weights, which would stand for --pretrain-path.
  const auto rpn_on = [&](int number) {
    return std::vector<std::string>{"--part", "rpn", "--weights=", "--pretrain-path", folder(number)};
  };
  const auto head_on = [&](int number) {
    return std::vector<std::string>{"--part", "head", "--proposals", folder(number) / kProposalFile};
  };
  std::vector stages = {stage("an RPN", folder(1), {"--part", "rpn"}),
                        stage("a head, on its proposals", folder(2), head_on(1)),
                        stage("an RPN, on that frozen backbone", folder(3), rpn_on(2)),
                        stage("a new head, on the new proposals", folder(4), head_on(3)),
                        stage("the last RPN, on that frozen backbone", run, rpn_on(4))};
  // Every run must hold out the same images, even if the seed was drawn at random.
  for (Stage& each : stages) {
    if (config.is_explicit(opt::kSeed)) each.flags.push_back(fmt::format("--seed={}", config.value(opt::kSeed)));
  }
  return stages;
}

void lay_out_export(const Json& spec, nn::NamedTensors& tensors, Json& fields) {
  fields["arch"] = fmt::format("rfcn-resnet{}", Spec::from_json(spec).depth);
  add_norm_counters(tensors);
}

}  // namespace

const Recipe& recipe() {
  static const Recipe row{.name = "detect",
                          .summary = "an R-FCN that puts a box round each object in an image",
                          .example = "--data VOC2007 --pretrain-path hf:timm/resnet50.a1_in1k",
                          .metric = {"map"},
                          .options = engine_options().with(own_options()),
                          .prepare = prepare,
                          .build = [](const Json& spec) { return build_model(Spec::from_json(spec)); },
                          .prepare_scoring = prepare_scoring,
                          .predict = predict,
                          .write_demo = write_demo,
                          .import_weights = import_weights,
                          .recognise = recognise_layout,
                          .sample_drawer = stored_image_drawer,
                          .explain_metrics = explain_metrics,
                          .predict_style = {.writes_files = true},
                          .legacy = {.translate = translate,
                                     .stages = alternating_stages,
                                     .trains_from_weights = true,
                                     .lay_out_export = lay_out_export,
                                     .file_names = {kProposalFile}}};
  return row;
}

}  // namespace candor::detect
