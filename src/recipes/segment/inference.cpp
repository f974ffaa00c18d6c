// Applying a trained model: eval and predict.
#include <fmt/format.h>

#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/prediction.h"
#include "recipes/segment/choices.h"
#include "recipes/segment/data.h"
#include "recipes/segment/datasets.h"
#include "recipes/segment/options.h"
#include "recipes/segment/outputs.h"
#include "recipes/segment/prepare.h"
#include "recipes/segment/pretrained.h"
#include "recipes/segment/scores.h"

namespace candor::segment {
namespace {

int64_t views_of(const Config& config, int64_t fallback) {
  return config.has("views") ? config.integer("views") : fallback;
}

// The old script names its images in a flag.
std::string input_of_flags(const Config& config) {
  for (const char* name : {"data", "images", "test"}) {
    if (config.typed(name)) return config.text(name);
  }
  if (is_old_command(config)) return "data/test.h5";
  throw Fault({.code = Code::Usage,
               .message = "there is nothing to predict on",
               .fix = "name images, folders or HDF5 files, or - to read their names from standard input"});
}

std::string prediction_text(const Json& prediction) {
  std::string text = printable(prediction.at("name").get<std::string>());
  for (const auto& [name, pixels] : prediction.at("pixels").items()) {
    if (pixels != 0) text += fmt::format("\t{} of {}", counted(pixels, "pixel"), name);
  }
  if (text.find('\t') == std::string::npos) text += "\tempty";
  if (prediction.contains("mask")) text += "\t" + printable(prediction.at("mask").get<std::string>());
  return text + "\n";
}

}  // namespace

std::optional<Trained> import_weights(const Request& request, std::string_view option) {
  Config& config = request.config;
  const Pretrained weights = read_pretrained(config, option, request.findings);
  Spec spec = weights.spec;
  require_agreement(config, "n-classes", spec.classes, weights.origin, request.findings);
  require_agreement(config, "width", spec.width, weights.origin, request.findings);
  apply_flags(spec, config, request.findings);
  if (config.typed("batch-size")) config.forget({"val-batch-size"});
  config.choose("batch-size", int64_t{8});
  Trained trained{spec.to_json(), fit_to_model(weights, spec, true, request.findings), weights.epochs};
  if (!weights.is_described) {
    const bool has_threshold = spec.classes == 2;
    request.findings.add(
        {.code = Code::WeightsAdapted,
         .where = weights.origin,
         .message = fmt::format("read as a U-Net of width {} for {}; images are scaled from 0 to 1 and {} {}x{}{}",
                                spec.width, counted(spec.classes, "class"),
                                spec.is_tiled ? "cut into tiles of" : "resized to", spec.size.height, spec.size.width,
                                has_threshold ? fmt::format("; the threshold is {:g}",
                                                            spec.handicaps[1] / (spec.handicaps[0] + spec.handicaps[1]))
                                              : ""),
         .fix = "the file tells neither: --size and --threshold set them"});
  }
  return request.findings.has_errors() ? std::nullopt : std::optional(std::move(trained));
}

std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored) {
  const Config& config = request.config;
  Spec spec = Spec::from_json(stored);
  const Data data = gather_for_scoring({request.config, request.machine.threads, request.findings}, spec,
                                       {.file = config.text("weights")});
  request.result["data"] = {{"val", data.samples.size()}, {"classes", spec.classes}};
  if (data.samples.empty() && !request.findings.has_errors()) {
    request.findings.add({.code = Code::NoSamples,
                          .where = data_origin(config),
                          .message = "there is no validation image to score",
                          .fix = "name images and masks with --data, or with --images and --masks"});
  }
  if (request.findings.has_errors()) return std::nullopt;
  spec.legend = data.legend;
  spec.pixels.extend(data.samples, request.findings);
  Scoring scoring{answering_set(data.samples, spec, config, views_of(config, 1), scoreboard),
                  baseline_of(data.samples, spec)};
  for (const Sample& sample : data.samples) scoring.contents.push_back({sample.image.digest, sample.image_origin()});
  return scoring;
}

Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  const Config& config = request.config;
  const DataRequest data_request{request.config, request.machine.threads, request.findings};
  Spec spec = Spec::from_json(stored);
  Samples samples = inputs.empty() ? gather_for_prediction(data_request, std::vector{input_of_flags(config)})
                                   : gather_for_prediction(data_request, inputs);
  require_channels(samples, spec.channels, data_request);
  spec.pixels.extend(samples, request.findings);
  if (samples.empty()) return {};

  // One bad input does not cost the others their masks, but a CSV that lacks a row could pass for a whole one.
  Outputs outputs = Outputs::of(config);
  if (request.findings.has_errors()) outputs.csv.reset();
  outputs.claim(samples, config);
  const auto set = answering_set(std::move(samples), spec, config, views_of(config, is_old_command(config) ? 5 : 1),
                                 [&](const Spec& kept) { return output_writer(outputs, kept); });
  Predictions predictions = predict_each(*set, request, model, context, prediction_text);
  if (request.findings.has_errors()) {
    predictions.text += "no CSV is written, since it would lack rows\n";
  } else {
    request.result["csv"] = outputs.csv->string();
    predictions.text += fmt::format("run lengths: {}\n", printable(outputs.csv->string()));
  }
  return predictions;
}

}  // namespace candor::segment
