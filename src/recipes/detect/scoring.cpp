// Reading a trained model, and `eval`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diag/phrases.h"
#include "recipes/detect/choices.h"
#include "recipes/detect/data.h"
#include "recipes/detect/datasets.h"
#include "recipes/detect/options.h"
#include "recipes/detect/prepare.h"
#include "recipes/detect/pretrained.h"
#include "recipes/detect/results.h"
#include "recipes/detect/scores.h"

namespace candor::detect {
namespace {

void take_classes(Spec& spec, const Pretrained& weights, const Request& request) {
  if (!request.config.typed("classes")) return;
  spec.classes = read_classes(*request.config.path("classes")).plain_names();
  spec.knows_names = weights.is_described;  // names that were only assumed give way
  require_agreement(has_same_classes(spec, weights.spec), request.config, "classes",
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

std::optional<Trained> import_weights(const Request& request, std::string_view option) {
  const Config& config = request.config;
  Pretrained weights = read_pretrained(config, option, request.findings);
  Spec spec = weights.spec;
  if (!spec.has_head && !weights.is_described) {
    throw Fault({.code = Code::WeightsMismatch,
                 .where = weights.origin,
                 .message = fmt::format("'{}' holds a ResNet-{} with no R-FCN on it", weights.origin.file, spec.depth),
                 .fix = "train one on it, with --pretrain-path"});
  }
  const bool is_either = spec.class_count() == 1;
  require_agreement(is_either || config.is_on("class-aware") == spec.is_class_aware, config, "class-aware",
                    spec.is_class_aware ? "have a box for each class" : "have one box for all classes", weights.origin,
                    request.findings);
  for (const auto& [name, own] :
       {std::pair("anchor-scales", spec.anchor_scales), {"anchor-ratios", spec.anchor_ratios}}) {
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
  Data data = gather_for_scoring(request, spec);
  Listing& set = data.validation;
  spec.classes = data.classes.plain_names();
  request.result["data"] = {{"val", set.samples.size()}, {"classes", spec.class_count()}};
  if (!spec.has_rpn && !data.validation_has_proposals)
    request.findings.add(no_source_of_proposals({.file = config.text("weights")}, "to score",
                                                "pass --val-proposals, or weights that have an RPN"));
  // A test set with no labels still has result files.
  if (set.samples.empty() || !config.has("out")) require_objects(set, "score", request.findings);
  if (request.findings.has_errors()) return std::nullopt;

  Scoring scoring{.baseline = baseline_scores()};
  fit_limits(spec, {&set}, config, request.findings);
  if (const Proposing built = Spec::from_json(stored).testing;
      spec.testing.kept != built.kept || spec.testing.candidates != built.candidates)
    scoring.spec = spec.to_json();
  for (const Sample& sample : set.samples) scoring.contents.push_back({sample.digest, sample.origin()});
  const std::string name = config.has("val-set") ? Path(set.origin.file).stem().string() : "val";
  scoring.samples = answering_set(std::move(set.samples), spec,
                                  [=, categories = set.categories, writes = config.has("out")](const Spec& kept) {
                                    return writes ? result_writer(kept, name, categories) : scoreboard(kept);
                                  });
  return scoring;
}

}  // namespace candor::detect
