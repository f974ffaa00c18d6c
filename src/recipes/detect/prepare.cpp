#include "recipes/detect/prepare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/carry_on.h"
#include "engine/holdout.h"
#include "formats/digest.h"
#include "ranks/ranks.h"
#include "recipes/detect/choices.h"
#include "recipes/detect/datasets.h"
#include "recipes/detect/fitting.h"
#include "recipes/detect/illustrator.h"
#include "recipes/detect/model.h"
#include "recipes/detect/network.h"
#include "recipes/detect/results.h"
#include "recipes/detect/scores.h"

namespace candor::detect {
namespace {

void note_unused_flags(const Config& config, Findings& findings) {
  note_no_effect(config, {"threshold", "no-pictures"}, "it is for `candor predict`", findings);
  if (config.typed("fg-fraction") && config.is_on("ohem"))
    findings.add(no_effect(config, "fg-fraction", "OHEM has no quota"));
  if (config.typed("images") && !config.has("coco")) findings.add(no_effect(config, "images", "it is for --coco"));
}

// Leaves the validation set empty if nothing could be scored on it.
void check_validation(Data& data, const Config& config, Findings& findings) {
  Samples& samples = data.validation.samples;
  if (config.is_on("no-val") || findings.has_errors()) return;
  if (config.has("val-set")) {
    require_objects(data.validation, "validate on", findings);
    return;
  }
  const auto has_object = [](const Sample& sample) { return std::ranges::any_of(sample.objects, &Object::is_plain); };
  if (std::ranges::any_of(samples, has_object) || config.number("val-fraction") == 0) return;
  std::ranges::move(std::exchange(samples, {}), std::back_inserter(data.training.samples));
  findings.add(no_validation(data.training.origin, "image with an object", "",
                             "add images, name a --val-set, or pass --no-val"));
}

void check_sources_of_regions(const Data& data, const Spec& spec, const Request& request) {
  const Config& config = request.config;
  Findings& findings = request.findings;
  if (spec.has_rpn) {
    request.result["anchors"] = {{"scales", spec.anchor_scales},
                                 {"ratios", spec.anchor_ratios},
                                 {"unmatched_share", check_anchors(spec, data.training.samples, config, findings)}};
  } else if (!config.has("proposals")) {
    findings.add(
        no_source_of_proposals(config.origin("part"), "to train on", "pass --proposals, or train the RPN too"));
  } else if (!data.validation.samples.empty() && !data.validation_has_proposals) {
    findings.add(no_source_of_proposals(data.validation.origin, "to validate on",
                                        "pass --val-proposals or --no-val, or train the RPN too"));
  }
  if (config.has("proposals") && !findings.has_errors())
    check_given_proposals(spec, data.training.samples, config, findings);
}

std::string digest_of(const Data& data) {
  Digest digest;
  for (const Listing* side : {&data.training, &data.validation}) {
    for (const Sample& sample : side->samples) {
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
  const Kept kept(start.spec, spec);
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

Job job_for(Data data, const Spec& spec, const Config& config) {
  Job job;
  job.start.spec = spec.to_json();
  job.is_frozen = [spec](const std::string& name) { return is_frozen(spec, name); };
  if (config.text("optimizer") == "sgd" && !config.is_on("nesterov") && config.number("dampening") == 0)
    job.caffe_rule = caffe_rule_for(spec);
  job.data_digest = digest_of(data);
  job.baseline = baseline_scores();
  job.exhibits = balance_of(data.training.samples, data.validation.samples, spec);
  job.size_flags = {{"scale", spec.scale}};
  for (const Sample& sample : data.training.samples) job.training_contents.push_back(sample.digest);
  for (const Listing* side : {&data.training, &data.validation})
    job.has_corrected_samples = job.has_corrected_samples || std::ranges::any_of(side->samples, &Sample::is_corrected);
  if (!data.test.samples.empty()) job.test = answering_set(std::move(data.test.samples), spec, scoreboard);
  if (!spec.trains_head) {
    Samples all = data.training.samples;
    all.insert(all.end(), data.validation.samples.begin(), data.validation.samples.end());
    for (Sample& sample : all) sample.proposals.clear();
    const int64_t listed = data.training.listed + data.validation.listed;
    job.inference = answering_set(std::move(all), spec, [=](const Spec&) { return proposal_writer(listed); });
  }
  if (!data.validation.samples.empty())
    job.validation = job.final_validation = answering_set(std::move(data.validation.samples), spec, scoreboard);
  job.training = training_set(std::move(data.training.samples), spec, config);
  return job;
}

}  // namespace

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  Config& config = request.config;
  Findings& findings = request.findings;
  if (config.is_on("rand")) {  // each rank has drawn its own
    const int64_t seed = ranks::from_first([&] { return Json(config.integer("seed")); });
    config.set("seed", {seed, config.origin("seed")});
  }
  note_unused_flags(config, findings);
  std::optional<Pretrained> start;  // none if the file is at fault: the data is checked all the same
  const bool reads_weights = resumed_spec == nullptr && config.has("pretrain-path");
  if (reads_weights) start = carry_on(findings, [&] { return read_pretrained(config, "pretrain-path", findings); });

  const auto resumed = resumed_spec != nullptr ? std::optional(Spec::from_json(*resumed_spec)) : std::nullopt;
  Data data = gather_for_training(request, resumed ? &*resumed : nullptr);
  const bool has_objects = require_objects(data.training, "train on", findings);
  if (has_objects) check_validation(data, config, findings);
  int64_t objects = 0;
  for (const Sample& sample : data.training.samples)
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
