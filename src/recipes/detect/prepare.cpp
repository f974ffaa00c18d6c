#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/flags.h"
#include "data/split.h"
#include "diag/carry_on.h"
#include "diag/phrases.h"
#include "formats/digest.h"
#include "ranks/ranks.h"
#include "recipes/detect/choices.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/recipe.h"
#include "tasks/detect/datasets.h"
#include "tasks/detect/drawing.h"
#include "tasks/detect/results.h"
#include "tasks/detect/rfcn/anchor_fitting.h"
#include "tasks/detect/rfcn/model.h"
#include "tasks/detect/rfcn/network.h"

namespace candor::detect {
namespace {

// Leaves the validation set empty if nothing could be scored on it.
void check_validation(BoxData& data, const Config& config, Findings& findings) {
  Samples& samples = data.validation.samples;
  if (config.is_on(opt::kNoVal) || findings.has_errors()) return;
  if (config.has(opt::kValSet)) {
    require_objects(data.validation, "validate on", findings);
    return;
  }
  const auto has_object = [](const BoxSample& sample) {
    return std::ranges::any_of(sample.objects, &Object::is_plain);
  };
  if (std::ranges::any_of(samples, has_object) || config.value(opt::kValFraction) == 0) return;
  std::ranges::move(std::exchange(samples, {}), std::back_inserter(data.training.samples));
  findings.add(no_validation(data.training.origin, "image with an object", "",
                             "add images, name a --val-set, or pass --no-val"));
}

void check_sources_of_regions(const BoxData& data, const Spec& spec, const Request& request) {
  const Config& config = request.config;
  Findings& findings = request.findings;
  if (spec.has_rpn) {
    request.result["anchors"] = {{"scales", spec.anchor_scales},
                                 {"ratios", spec.anchor_ratios},
                                 {"unmatched_share", check_anchors(spec, data.training.samples, config, findings)}};
  } else if (!config.has(opt::kProposals)) {
    findings.add(
        no_source_of_proposals(config.origin(opt::kPart), "to train on", "pass --proposals, or train the RPN too"));
  } else if (!data.validation.samples.empty() && !data.validation_has_proposals) {
    findings.add(no_source_of_proposals(data.validation.origin, "to validate on",
                                        "pass --val-proposals or --no-val, or train the RPN too"));
  }
  if (config.has(opt::kProposals) && !findings.has_errors())
    check_given_proposals(spec, data.training.samples, config, findings);
}

std::string digest_of(const BoxData& data) {
  Digest digest;
  for (const Listing* side : {&data.training, &data.validation}) {
    for (const BoxSample& sample : side->samples) {
      digest.add(sample.digest)
          .add({reinterpret_cast<const char*>(sample.proposals.data()), sample.proposals.size() * sizeof(float)});
      for (const Object& object : sample.objects) {
        const Box& box = object.box;
        digest.add(fmt::format("{} {} {} {} {} {};", box.x1, box.y1, box.x2, box.y2, object.label,
                               static_cast<int>(object.kind)));
      }
    }
    digest.add("|");
  }
  return digest.hex();
}

void start_from(const Pretrained& start, const Spec& spec, Job& job, Findings& findings) {
  job.start.weights = fit_to_model(start, spec, findings);
  const ReusedLayers kept(start.spec, spec);
  if (spec.has_head && !spec.trains_head && !(kept.scores && kept.boxes)) {
    findings.add({.code = Code::WeightsMismatch,
                  .where = start.origin,
                  .message = "--part rpn keeps the weights' head, which is for other classes or another kind of box",
                  .fix = "leave out --part, so that a new head is trained"});
  }
  std::vector<std::string> parts;
  if (spec.has_rpn) parts.emplace_back(kept.rpn ? "its own RPN" : "a new RPN");
  if (spec.has_head)
    parts.push_back(
        fmt::format("{} head for {}", kept.scores ? "its own" : "a new", counted(spec.class_count(), "class")));
  findings.add({.code = Code::WeightsAdapted,
                .where = start.origin,
                .message = fmt::format("fine-tuning an {}, with {}", spec.title(), fmt::join(parts, " and "))});
}

bool is_frozen(const Spec& spec, const std::string& name) {
  if (spec.has_head && !spec.trains_head) return !is_of_rpn(name);
  return spec.folds_norms && (name.starts_with("conv1.") || name.starts_with("layer1.") ||
                              name.find("bn") != std::string::npos || name.find("downsample.1") != std::string::npos);
}

nn::CaffeRule caffe_rule_for(const Spec& spec) {
  nn::CaffeRule rule;
  const auto model = build_model(spec);
  for (const nn::Parameter& parameter : model->parameters.all()) {
    if ((is_of_rpn(parameter.name) || is_of_head(parameter.name)) && parameter.name.ends_with(".bias"))
      rule.multipliers[parameter.name] = {.rate = 2};
  }
  return rule;
}

Job job_for(BoxData data, const Spec& spec, const Config& config) {
  const Detector detector = detector_of(spec);
  Job job;
  job.start.spec = spec.to_json();
  job.is_frozen = [spec](const std::string& name) { return is_frozen(spec, name); };
  if (config.value(opt::kOptimizer) == "sgd" && !config.is_on(opt::kNesterov) && config.value(opt::kDampening) == 0)
    job.caffe_rule = caffe_rule_for(spec);
  job.data_digest = digest_of(data);
  job.baseline = baseline_scores();
  job.balance = balance_of(data.training.samples, data.validation.samples, spec.classes);
  job.size_flags = {{opt::kScale, spec.scale}};
  for (const BoxSample& sample : data.training.samples) job.training_contents.push_back(sample.digest);
  job.has_corrected_samples = std::ranges::any_of(data.training.samples, &BoxSample::is_corrected) ||
                              std::ranges::any_of(data.validation.samples, &BoxSample::is_corrected);
  if (!data.test.samples.empty()) job.test = inference_set(std::move(data.test.samples), detector, scoreboard);
  if (!spec.trains_head) {
    Samples all = data.training.samples;
    all.insert(all.end(), data.validation.samples.begin(), data.validation.samples.end());
    for (BoxSample& sample : all) sample.proposals.clear();
    const int64_t listed = data.training.listed + data.validation.listed;
    job.inference = inference_set(std::move(all), detector, [=](const Detector&) { return proposal_writer(listed); });
  }
  if (!data.validation.samples.empty())
    job.validation = job.final_validation = inference_set(std::move(data.validation.samples), detector, scoreboard);
  const auto training = std::make_shared<const Samples>(std::move(data.training.samples));
  job.training = training_set(training, detector, config);
  job.training_to_score = [=](int64_t count) {
    return inference_set(spread_over(*training, count), detector, scoreboard);
  };
  return job;
}

}  // namespace

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  Config& config = request.config;
  Findings& findings = request.findings;
  if (config.is_on(opt::kRand)) {  // each rank has drawn its own
    const int64_t seed = ranks::from_first([&] { return Json(config.value(opt::kSeed)); });
    config.set(opt::kSeed, {seed, config.origin(opt::kSeed)});
  }
  if (config.is_on(opt::kOhem)) note_no_effect(config, {opt::kFgFraction}, "OHEM has no quota", findings);
  std::optional<Pretrained> start;  // empty if the file is at fault; the data is still checked
  const bool reads_weights = resumed_spec == nullptr && config.has(opt::kPretrainPath);
  if (reads_weights) start = carry_on(findings, [&] { return read_pretrained(config, opt::kPretrainPath, findings); });

  const auto resumed = resumed_spec != nullptr ? std::optional(Spec::from_json(*resumed_spec)) : std::nullopt;
  take_old_set(config, opt::kTrainSet, "voc_2007_trainval");
  BoxData data = gather_for_training(request.data(), resumed ? &resumed->classes : nullptr);
  const bool has_objects = require_objects(data.training, "train on", findings);
  if (has_objects) check_validation(data, config, findings);
  int64_t objects = 0;
  for (const BoxSample& sample : data.training.samples)
    objects += std::ranges::count_if(sample.objects, &Object::is_plain);
  request.result["data"] = {{"train", data.training.samples.size()},
                            {"val", data.validation.samples.size()},
                            {"classes", data.classes.names.size()},
                            {"objects", objects}};
  if (!has_objects || (reads_weights && !start)) return std::nullopt;
  if (!findings.has_errors()) check_class_use(data.classes, data.training.samples, data.validation.samples, findings);

  choose_defaults(config, std::ssize(data.training.samples), request.machine.device.is_cuda(), findings);
  Spec spec;
  if (resumed) {
    spec = *resumed;
    spec.classes = data.classes.plain_names();
    spec.apply_flags(config);
  } else {
    spec = choose_spec(data, start ? &*start : nullptr, config, findings);
  }
  check_sources_of_regions(data, spec, request);
  if (!spec.has_rpn && findings.has(Code::NoProposals) && findings.has_errors()) return std::nullopt;
  if (!spec.has_rpn) data.test.samples.clear();  // nothing would propose regions there
  if (!data.test.samples.empty()) request.result["data"]["test"] = data.test.samples.size();
  Job job = job_for(std::move(data), spec, config);
  if (start) start_from(*start, spec, job, findings);
  request.result["model"] = spec.title();
  return job;
}

}  // namespace candor::detect
