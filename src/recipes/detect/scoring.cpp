// Imports a trained model, and prepares `eval`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diag/phrases.h"
#include "formats/paths.h"
#include "recipes/detect/choices.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/recipe.h"
#include "tasks/detect/datasets.h"
#include "tasks/detect/results.h"
#include "tasks/detect/rfcn/model.h"

namespace candor::detect {
namespace {

void take_classes(Spec& spec, const Pretrained& weights, const Request& request) {
  if (!request.config.is_explicit(opt::kClasses)) return;
  spec.classes = read_classes(request.config.file_origin(opt::kClasses)).plain_names();
  spec.knows_names = weights.is_described;  // names that were only assumed give way
  require_agreement(has_same_classes(spec, weights.spec), request.config, opt::kClasses,
                    fmt::format("have {}{}", counted(weights.spec.class_count(), "class"),
                                weights.is_described ? ": " + quoted_list(weights.spec.classes) : ""),
                    weights.origin, request.findings);
  spec.knows_names = true;
}

Finding assumptions(const Spec& spec, const Origin& weights) {
  return {.code = Code::WeightsAdapted,
          .where = weights,
          .message = fmt::format(
              "read as an {} for {}{}{}", spec.title(), counted(spec.class_count(), "class"),
              spec.knows_names ? " (" + quoted_list(spec.classes, 3) + ")" : "",
              spec.has_rpn ? fmt::format(", with anchors of the scales {} and the ratios {}",
                                         fmt::join(spec.anchor_scales, ","), fmt::join(spec.anchor_ratios, ","))
                           : ""),
          .fix = "the file tells only their numbers: --classes, --anchor-scales and --anchor-ratios set them"};
}

}  // namespace

std::optional<Trained> import_weights(const Request& request) {
  const Config& config = request.config;
  Pretrained weights = read_pretrained(config, opt::kWeights, request.findings);
  Spec spec = weights.spec;
  if (!spec.has_head && !weights.is_described) {
    throw Fault({.code = Code::WeightsMismatch,
                 .where = weights.origin,
                 .message = fmt::format("'{}' holds a ResNet-{} with no R-FCN on it", weights.origin.file, spec.depth),
                 .fix = "train one on it, with --pretrain-path"});
  }
  const bool is_either = spec.class_count() == 1;
  require_agreement(is_either || config.is_on(opt::kClassAware) == spec.is_class_aware, config, opt::kClassAware,
                    spec.is_class_aware ? "have a box for each class" : "have one box for all classes", weights.origin,
                    request.findings);
  for (const auto& [name, own] :
       {std::pair(opt::kAnchorScales, spec.anchor_scales), {opt::kAnchorRatios, spec.anchor_ratios}}) {
    require_agreement(config.has(name) && numbers_of(config, name) == own, config, name,
                      fmt::format("have {}", fmt::join(own, ",")), weights.origin, request.findings);
  }
  take_classes(spec, weights, request);
  if (request.findings.has_errors()) return std::nullopt;
  spec.apply_flags(config);
  weights.spec = spec;
  Trained trained{spec.to_json(), fit_to_model(weights, spec, request.findings), weights.epochs};
  if (!weights.is_described) request.findings.add(assumptions(spec, weights.origin));
  return request.findings.has_errors() ? std::nullopt : std::optional(std::move(trained));
}

std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored) {
  const Config& config = request.config;
  Spec spec = Spec::from_json(stored);
  Classes of_model{.source = Origin{.file = config.value(opt::kWeights)}};
  for (const std::string& name : spec.classes) of_model.names.push_back({name, *of_model.source});
  take_old_set(request.config, opt::kValSet, "voc_2007_test");
  BoxData data = gather_for_scoring(request.data(), of_model, spec.knows_names);
  Listing& set = data.validation;
  spec.classes = data.classes.plain_names();
  request.result["data"] = {{"val", set.samples.size()}, {"classes", spec.class_count()}};
  if (!spec.has_rpn && !data.validation_has_proposals)
    request.findings.add(no_source_of_proposals({.file = config.value(opt::kWeights)}, "to score",
                                                "pass --val-proposals, or weights that have an RPN"));
  // A test set with no labels still has result files.
  if (set.samples.empty() || !config.has(opt::kOut)) require_objects(set, "score", request.findings);
  if (request.findings.has_errors()) return std::nullopt;

  Scoring scoring{.baseline = baseline_scores()};
  fit_limits(spec, {&set}, config, request.findings);
  if (const ProposalSpec built = Spec::from_json(stored).testing;
      spec.testing.kept != built.kept || spec.testing.candidates != built.candidates)
    scoring.spec = spec.to_json();
  for (const BoxSample& sample : set.samples) scoring.contents.push_back({sample.digest, sample.origin});
  // The result files are named after the set's list, if it has one.
  std::string name = config.get(opt::kValSet).value_or("val");
  if (config.has(opt::kValSet) && !is_folder(set.origin.file)) name = Path(set.origin.file).stem().string();
  scoring.samples =
      inference_set(std::move(set.samples), detector_of(spec),
                    [=, categories = set.categories, writes = config.has(opt::kOut)](const Detector& kept) {
                      return writes ? result_writer(kept, name, categories) : scoreboard(kept);
                    });
  return scoring;
}

}  // namespace candor::detect
