#include "tasks/detect/predict.h"

#include <fmt/format.h>

#include "data/boxes/audit.h"
#include "data/boxes/proposals.h"
#include "data/boxes/sets.h"
#include "diag/carry_on.h"
#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/eval/evaluate.h"
#include "engine/eval/pending_writes.h"
#include "engine/options.h"
#include "engine/run/output_policy.h"
#include "formats/paths.h"
#include "media/codecs.h"
#include "media/video_writer.h"
#include "tasks/detect/batch.h"
#include "tasks/detect/datasets.h"
#include "tasks/detect/drawing.h"
#include "tasks/detect/label_files.h"
#include "tasks/detect/options.h"
#include "tasks/detect/results.h"
#include "tasks/detect/videos.h"

namespace candor::detect {
namespace {

constexpr const char* kDetectionsFile = "detections.json";

struct Outputs {
  Path folder;
  double threshold = 0;
  bool draws = true;

  [[nodiscard]] Path picture(const BoxSample& sample) const { return folder / output_name(sample.name, "_boxes.png"); }
  [[nodiscard]] Path picture(const Video& video) const { return folder / output_name(video.name, "_boxes.mp4"); }
};

// The detections of all inputs, in each form that is written.
class Results {
 public:
  Results(Outputs outputs, const Detector& detector)
      : outputs_(std::move(outputs)),
        names_(detector.label_names()),
        voc_(detector, "test"),
        labels_(names_),
        room_(detector.max_detections),
        has_proposals_(!detector.takes_images) {}

  void add_image(const BoxSample& sample, const DetectorOutput& output) {
    if (!output.is_finite) return;
    voc_.add(sample, output);
    const std::span shown = list(sample, output, sample.name + sample.image.extension().string());
    if (!outputs_.draws) return;
    make_folder(outputs_.picture(sample).parent_path());
    pictures.add([this, sample, boxes = std::vector(shown.begin(), shown.end())] {
      media::write_png(outputs_.picture(sample), drawn_picture(read_audited_image(sample).view(), boxes, names_));
    });
    predictions.back()["picture"] = outputs_.picture(sample).string();
  }

  void add_video(const Video& video, const Detector& detector, const Model& model, const nn::StepContext& context) {
    std::unique_ptr<media::VideoWriter> writer;
    if (outputs_.draws) writer = media::video_writer(outputs_.picture(video), video.facts);
    detect_in_frames(
        video, detector, model, context,
        [&](int64_t index, const BoxSample& frame, const media::ImageView& picture, const DetectorOutput& output) {
          if (!output.is_finite) throw Fault(non_finite_output(frame.origin));
          const std::span shown = list(frame, output, frame.name + ".jpg");
          predictions.back().update({{"frame", index}, {"seconds", video.seconds_at(index)}});
          if (writer) writer->add(drawn_picture(picture, shown, names_).planes);
        });
    if (writer) writer->finish();
  }

  [[nodiscard]] Files files() const {
    Files all = labels_.files();
    all.insert(voc_.files.begin(), voc_.files.end());
    all[kDetectionsFile] = json_text(predictions, 1) + "\n";
    return all;
  }

  Json predictions = Json::array();
  Findings findings;
  PendingWrites pictures;

 private:
  // Records the detections that reach the threshold, and returns them.
  std::span<const Detection> list(const BoxSample& sample, const DetectorOutput& output, const std::string& file_name) {
    const auto end =
        std::ranges::find_if(output.detections, [&](const Detection& each) { return each.score < outputs_.threshold; });
    const std::span shown(output.detections.begin(), end);
    warn_if_crowded(sample, shown);
    labels_.add(sample, file_name, shown);
    const auto pixel = [](double value) { return std::round(value * 100) / 100; };
    Json objects = Json::array();
    for (const auto& [box, score, label] : shown)
      objects.push_back({{"class", names_[label - 1]},
                         {"score", score},
                         {"box", {pixel(box.x1), pixel(box.y1), pixel(box.x2), pixel(box.y2)}}});
    predictions.push_back({{"name", sample.name}, {"image", sample.image.string()}, {"objects", std::move(objects)}});
    return shown;
  }

  // Many proposals fall on the same objects, so R-FCN's limit costs objects well before it is reached.
  void warn_if_crowded(const BoxSample& sample, std::span<const Detection> shown) {
    const double least = has_proposals_ ? 0.5 : 0.25;
    const auto sure = std::ranges::count_if(shown, [&](const Detection& each) { return each.score >= least; });
    if (room_ < 100 || 3 * sure < (has_proposals_ ? 2 : 3) * room_) return;
    findings.add_grouped(
        "crowded",
        {.code = Code::LimitExceeded,
         .where = sample.origin,
         .message = fmt::format("{} objects are found in '{}', and the model keeps at most {}, so some may be missing",
                                sure, sample.name, room_),
         .fix = fmt::format("pass {}--max-detections {}",
                            has_proposals_ ? fmt::format("--rpn-proposals {} ", 4 * room_) : "", 4 * room_),
         .severity = Severity::Warning});
  }

  Outputs outputs_;
  std::vector<std::string> names_;
  VocResults voc_;
  LabelFiles labels_;
  int64_t room_;  // the most detections that an image may have
  bool has_proposals_;
};

class ImageSink final : public DetectionSink {
 public:
  explicit ImageSink(Results& results) : results_(results) {}

  void add(const BoxSample& sample, const DetectorOutput& output) override { results_.add_image(sample, output); }
  Evaluation finish() override {
    results_.pictures.finish();
    return {.predictions = results_.predictions};
  }

 private:
  Results& results_;
};

// Creates the folder, if the output policy allows every file to be written.
void claim_outputs(const Samples& samples, std::span<const Video> videos, const Outputs& outputs,
                   const Detector& detector, const Config& config) {
  OutputPolicy policy(config);
  for (const BoxSample& sample : samples) policy.protect(sample.image);
  for (const Video& video : videos) policy.protect(video.file);
  for (const BoxSample& sample : samples) {
    if (outputs.draws) {
      OutputPolicy::refuse_beside(outputs.picture(sample), sample.image);
      policy.claim(outputs.picture(sample));
    }
    policy.claim(outputs.folder / LabelFiles::yolo_name(sample.name));
  }
  for (const Video& video : videos) {
    if (outputs.draws) policy.claim(outputs.picture(video));
    for (int64_t index = 0; index < video.facts.frames; ++index)
      policy.claim(outputs.folder / LabelFiles::yolo_name(video.frame(index).name));
  }
  policy.claim_folder(outputs.folder);  // its labels must never be taken for the data's
  for (const auto& [name, text] : Results(outputs, detector).files()) policy.claim(outputs.folder / name);
  policy.make_folder(outputs.folder);
}

// Takes the videos out of `inputs`, and decodes each once.
std::vector<Video> take_videos(std::vector<std::string>& inputs, const Faults& faults) {
  std::vector<Video> videos;
  std::erase_if(inputs, [&](const std::string& input) {
    if (!is_video_extension(folded_extension(input)) || is_folder(input)) return false;
    try {
      Video video(input);
      if (const auto first = std::ranges::find(videos, video.name, &Video::name); first != videos.end())
        throw Fault(same_result_name(first->file, video.file, video.name));
      videos.push_back(std::move(video));
    } catch (const Fault& fault) {
      if (fault.finding().code == Code::Interrupted) throw;
      faults.leave_out(input, fault.finding());
    }
    return true;
  });
  return videos;
}

double threshold_of(const Model& model, const Config& config) {
  if (config.has(opt::kThreshold)) return config.value(opt::kThreshold);
  for (const nn::Parameter& parameter : model.parameters.all()) {
    if (parameter.name == kThresholdBuffer) return parameter.value.item<float>();
  }
  return 0.5;
}

std::string prediction_text(const Json& prediction) {
  std::map<std::string, int64_t> counts;
  for (const Json& object : prediction.at("objects")) ++counts[object.at("class")];
  std::string text = printable(prediction.at("name").get<std::string>());
  for (const auto& [name, count] : counts) text += fmt::format("\t{} {}", count, printable(name));
  return text + (counts.empty() ? "\tnothing\n" : "\n");
}

}  // namespace

Predictions predict_objects(const Request& request, const Detector& detector, const Model& model,
                            const nn::StepContext& context, std::span<const std::string> inputs) {
  const Config& config = request.config;
  const Faults faults{request.findings, config.is_on(opt::kSkipBad)};
  std::vector<std::string> others(inputs.begin(), inputs.end());
  const std::vector<Video> videos = take_videos(others, faults);
  Listing images = list_images(others, faults);
  audit_images(images.samples, ".", request.machine.threads, faults);
  if (const FileOption& given = config.is_explicit(opt::kProposals) ? opt::kProposals : opt::kValProposals;
      config.is_explicit(given) && videos.empty()) {
    attach_proposals(config.file_origin(given), std::array{&images}, faults);
  } else if (detector.needs_proposals) {
    throw Fault(no_source_of_proposals({.file = config.value(opt::kWeights)}, "to predict on",
                                       "pass --proposals, or weights that have an RPN"));
  }
  if (images.samples.empty() && videos.empty()) return {};

  // A served model answers many calls, so it writes no file of a whole set, and none at all without --out.
  const bool serves = config.is_on(opt::kServe);
  const bool writes = !serves || config.has(opt::kOut);
  const Outputs outputs{config.get(opt::kOut).value_or("predictions"), threshold_of(model, config),
                        writes && !config.is_on(opt::kNoPictures)};
  request.result["threshold"] = outputs.threshold;
  if (writes) claim_outputs(images.samples, videos, outputs, detector, config);
  Results results(outputs, detector);
  Predictions predictions;
  if (!images.samples.empty()) {
    const auto set = inference_set(std::move(images.samples), detector,
                                   [&](const Detector&) { return std::make_unique<ImageSink>(results); });
    predictions = predict_each(*set, request, model, context, prediction_text);
  }
  for (const Video& video : videos) {
    const auto first = std::ssize(results.predictions);
    results.add_video(video, detector, model, context);
    const auto with_objects = std::count_if(results.predictions.begin() + first, results.predictions.end(),
                                            [](const Json& frame) { return !frame.at("objects").empty(); });
    predictions.text += fmt::format("{}\tobjects in {} of {}\n", printable(video.name), with_objects,
                                    counted(video.facts.frames, "frame"));
  }
  for (const Finding& finding : results.findings.all()) request.findings.add(finding);
  predictions.json = results.predictions;
  if (serves) return predictions;
  // The other images still get their pictures, but a result file that lacks an image could be taken for a complete one.
  if (request.findings.has_errors()) {
    predictions.text += "no result file is written, since it would lack images\n";
    return predictions;
  }
  for (const auto& [name, text] : results.files()) {
    make_folder((outputs.folder / name).parent_path());
    write_file(outputs.folder / name, text);
  }
  predictions.text += fmt::format("results: {}\n", printable(outputs.folder.string()));
  return predictions;
}

}  // namespace candor::detect
