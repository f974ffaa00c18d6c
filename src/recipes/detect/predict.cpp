#include <fmt/format.h>

#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/output_policy.h"
#include "engine/prediction.h"
#include "media/png/codec.h"
#include "recipes/detect/data.h"
#include "recipes/detect/datasets.h"
#include "recipes/detect/drawing.h"
#include "recipes/detect/prepare.h"
#include "recipes/detect/results.h"
#include "recipes/detect/samples/inspect.h"
#include "recipes/detect/samples/proposal_file.h"
#include "recipes/detect/samples/sets.h"

namespace candor::detect {
namespace {

constexpr const char* kDetectionsFile = "detections.json";

struct Outputs {
  Path folder;
  double threshold = 0;
  bool draws = true;

  [[nodiscard]] Path picture(const Sample& sample) const { return folder / output_name(sample.name, "_boxes.png"); }
};

class PredictionWriter final : public Collector {
 public:
  PredictionWriter(Outputs outputs, const Spec& spec)
      : outputs_(std::move(outputs)),
        names_(spec.has_head ? spec.classes : std::vector<std::string>{"object"}),
        voc_(spec, "test"),
        room_(std::min(spec.max_detections, spec.has_rpn ? spec.testing.kept : spec.max_detections)) {}

  void add(const Sample& sample, const Answer& answer) override {
    if (!answer.is_finite) return;
    voc_.add(sample, answer);
    const auto end =
        std::ranges::find_if(answer.detections, [&](const Detection& each) { return each.score < outputs_.threshold; });
    const std::span shown(answer.detections.begin(), end);
    // Many proposals fall on the same objects, so the limit costs objects well before it is reached.
    if (const auto sure = std::ranges::count_if(shown, [](const Detection& each) { return each.score >= 0.5; });
        room_ >= 100 && 3 * sure >= 2 * room_) {
      findings_.add_grouped(
          "crowded", {.code = Code::LimitExceeded,
                      .where = sample.origin(),
                      .message = fmt::format(
                          "{} objects are found in '{}', and the model keeps at most {}, so some may be missing", sure,
                          sample.name, room_),
                      .fix = fmt::format("pass --rpn-proposals {0} --max-detections {0}", 4 * room_),
                      .severity = Severity::Warning});
    }
    const auto pixel = [](double value) { return std::round(value * 100) / 100; };
    Json objects = Json::array();
    for (const auto& [box, score, label] : shown)
      objects.push_back({{"class", names_[label - 1]},
                         {"score", score},
                         {"box", {pixel(box.x1), pixel(box.y1), pixel(box.x2), pixel(box.y2)}}});
    predictions_.push_back({{"name", sample.name}, {"image", sample.image.string()}, {"objects", std::move(objects)}});
    if (!outputs_.draws) return;
    make_folder(outputs_.picture(sample).parent_path());
    media::write_png(outputs_.picture(sample), drawn_picture(sample.image, shown, names_));
    predictions_.back()["picture"] = outputs_.picture(sample).string();
  }

  Evaluation finish() override {
    voc_.files[kDetectionsFile] = json_text(predictions_, 1) + "\n";
    return {.predictions = std::move(predictions_), .files = std::move(voc_.files), .findings = findings_.all()};
  }

 private:
  Outputs outputs_;
  std::vector<std::string> names_;
  VocResults voc_;
  int64_t room_;  // for the objects of an image
  Findings findings_;
  Json predictions_ = Json::array();
};

// Makes the folder, if the output policy allows for every file.
void claim_outputs(const Samples& samples, const Outputs& outputs, const Spec& spec, const Config& config) {
  OutputPolicy policy(config);
  for (const Sample& sample : samples) policy.protect(sample.image);
  if (outputs.draws) {
    for (const Sample& sample : samples) {
      OutputPolicy::refuse_beside(outputs.picture(sample), sample.image);
      policy.claim(outputs.picture(sample));
    }
    policy.claim_folder(outputs.folder);
  }
  policy.claim(outputs.folder / kDetectionsFile);
  for (const auto& [name, text] : VocResults(spec, "test").files) policy.claim(outputs.folder / name);
  policy.make_folder(outputs.folder);
}

std::string prediction_text(const Json& prediction) {
  std::map<std::string, int64_t> counts;
  for (const Json& object : prediction.at("objects")) ++counts[object.at("class")];
  std::string text = printable(prediction.at("name").get<std::string>());
  for (const auto& [name, count] : counts) text += fmt::format("\t{} {}", count, printable(name));
  return text + (counts.empty() ? "\tnothing\n" : "\n");
}

}  // namespace

Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  const Config& config = request.config;
  const Spec spec = Spec::from_json(stored);
  const Faults faults{request.findings, config.is_on("skip-bad")};
  Listing images{.samples = list_images(inputs, faults)};
  for (Sample& sample : images.samples) sample.position = images.listed++;
  inspect(images.samples, ".", request.machine.threads, faults);
  if (const char* given = config.typed("proposals") ? "proposals" : "val-proposals"; config.typed(given)) {
    attach_proposals(*config.path(given), std::array{&images}, faults);
  } else if (!spec.has_rpn) {
    throw Fault(no_source_of_proposals({.file = config.text("weights")}, "to predict on",
                                       "pass --proposals, or weights that have an RPN"));
  }
  if (images.samples.empty()) return {};

  const Outputs outputs{config.has("out") ? config.text("out") : "predictions", config.number("threshold"),
                        !config.is_on("no-pictures")};
  claim_outputs(images.samples, outputs, spec, config);
  const auto set = answering_set(std::move(images.samples), spec,
                                 [&](const Spec& kept) { return std::make_unique<PredictionWriter>(outputs, kept); });
  Predictions predictions = predict_each(*set, request, model, context, prediction_text);
  // One bad input does not cost the others their pictures, but a list that lacks an image could pass for a whole one.
  if (request.findings.has_errors()) {
    predictions.text += "no result file is written, since it would lack images\n";
    return predictions;
  }
  for (const auto& [name, text] : predictions.files) write_file(outputs.folder / name, text);
  predictions.text += fmt::format("results: {}\n", printable(outputs.folder.string()));
  return predictions;
}

}  // namespace candor::detect
