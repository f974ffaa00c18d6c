#include "tasks/detect/predict.h"

#include <fmt/format.h>

#include "data/boxes/audit.h"
#include "data/boxes/proposals.h"
#include "data/boxes/sets.h"
#include "diag/render.h"
#include "engine/eval/evaluate.h"
#include "engine/run/output_policy.h"
#include "media/codecs.h"
#include "tasks/detect/datasets.h"
#include "tasks/detect/drawing.h"
#include "tasks/detect/options.h"
#include "tasks/detect/results.h"

namespace candor::detect {
namespace {

constexpr const char* kDetectionsFile = "detections.json";

struct Outputs {
  Path folder;
  double threshold = 0;
  bool draws = true;

  [[nodiscard]] Path picture(const BoxSample& sample) const { return folder / output_name(sample.name, "_boxes.png"); }
};

class PredictionWriter final : public DetectionSink {
 public:
  PredictionWriter(Outputs outputs, const Detector& detector)
      : outputs_(std::move(outputs)),
        names_(detector.label_names()),
        voc_(detector, "test"),
        room_(detector.max_detections) {}

  void add(const BoxSample& sample, const DetectorOutput& output) override {
    if (!output.is_finite) return;
    voc_.add(sample, output);
    const auto end =
        std::ranges::find_if(output.detections, [&](const Detection& each) { return each.score < outputs_.threshold; });
    const std::span shown(output.detections.begin(), end);
    // Many proposals fall on the same objects, so the limit costs objects well before it is reached.
    if (const auto sure = std::ranges::count_if(shown, [](const Detection& each) { return each.score >= 0.5; });
        room_ >= 100 && 3 * sure >= 2 * room_) {
      findings_.add_grouped(
          "crowded", {.code = Code::LimitExceeded,
                      .where = sample.origin,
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
  int64_t room_;  // the most detections that an image may have
  Findings findings_;
  Json predictions_ = Json::array();
};

// Creates the folder, if the output policy allows every file to be written.
void claim_outputs(const Samples& samples, const Outputs& outputs, const Detector& detector, const Config& config) {
  OutputPolicy policy(config);
  for (const BoxSample& sample : samples) policy.protect(sample.image);
  if (outputs.draws) {
    for (const BoxSample& sample : samples) {
      OutputPolicy::refuse_beside(outputs.picture(sample), sample.image);
      policy.claim(outputs.picture(sample));
    }
    policy.claim_folder(outputs.folder);
  }
  policy.claim(outputs.folder / kDetectionsFile);
  for (const auto& [name, text] : VocResults(detector, "test").files) policy.claim(outputs.folder / name);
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

Predictions predict_images(const Request& request, const Detector& detector, const Model& model,
                           const nn::StepContext& context, std::span<const std::string> inputs) {
  const Config& config = request.config;
  const Faults faults{request.findings, config.is_on(opt::kSkipBad)};
  Listing images = list_images(inputs, faults);
  audit_images(images.samples, ".", request.machine.threads, faults);
  if (const FileOption& given = config.is_explicit(opt::kProposals) ? opt::kProposals : opt::kValProposals;
      config.is_explicit(given)) {
    attach_proposals(config.file_origin(given), std::array{&images}, faults);
  } else if (detector.needs_proposals) {
    throw Fault(no_source_of_proposals({.file = config.value(opt::kWeights)}, "to predict on",
                                       "pass --proposals, or weights that have an RPN"));
  }
  if (images.samples.empty()) return {};

  const Outputs outputs{config.get(opt::kOut).value_or("predictions"), config.value(opt::kThreshold),
                        !config.is_on(opt::kNoPictures)};
  claim_outputs(images.samples, outputs, detector, config);
  const auto set = inference_set(std::move(images.samples), detector, [&](const Detector& kept) {
    return std::make_unique<PredictionWriter>(outputs, kept);
  });
  Predictions predictions = predict_each(*set, request, model, context, prediction_text);
  // The other images still get their pictures, but a result file that lacks an image could be taken for a complete one.
  if (request.findings.has_errors()) {
    predictions.text += "no result file is written, since it would lack images\n";
    return predictions;
  }
  for (const auto& [name, text] : predictions.files) write_file(outputs.folder / name, text);
  predictions.text += fmt::format("results: {}\n", printable(outputs.folder.string()));
  return predictions;
}

}  // namespace candor::detect
