#include "recipes/segment/prepare.h"

#include <fmt/format.h>

#include <set>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/carry_on.h"
#include "engine/holdout.h"
#include "formats/digest.h"
#include "formats/image_names.h"
#include "formats/paths.h"
#include "recipes/segment/choices.h"
#include "recipes/segment/conversion.h"
#include "recipes/segment/datasets.h"
#include "recipes/segment/illustrator.h"
#include "recipes/segment/options.h"
#include "recipes/segment/pretrained.h"
#include "recipes/segment/samples/near_copies.h"
#include "recipes/segment/samples/split.h"
#include "recipes/segment/scores.h"

namespace candor::segment {
namespace {

// Nothing from scratch, or if the file is at fault: the data is checked all the same.
std::optional<Pretrained> starting_weights(const Request& request) {
  if (!request.config.has("pretrain-path")) return std::nullopt;
  return carry_on(request.findings, [&] {
    Pretrained pretrained = read_pretrained(request.config, "pretrain-path", request.findings);
    require_agreement(request.config, "width", pretrained.spec.width, pretrained.origin, request.findings);
    if (pretrained.spec.is_tiled) request.config.choose("tile", true);
    return pretrained;
  });
}

void note_unused_flags(const Config& config, Findings& findings) {
  note_no_effect(config, {"views", "csv", "no-overlays", "test-size"},
                 "it is for applying a model, and not for training one", findings);
  if (config.typed("test") && !config.has("test-output"))
    findings.add(no_effect(config, "test", "there is no --test-output to write"));
  if (config.typed("folds") && !config.has("fold")) findings.add(no_effect(config, "folds", "no --fold is chosen"));
  if (config.is_on("freeze-encoder") && !config.has("pretrain-path"))
    findings.add(no_effect(config, "freeze-encoder", "there is no --pretrain-path to keep"));
}

// Whether there is anything to train on.
bool report_empty_sides(const Samples& training, const Samples& validation, const Config& config, Findings& findings) {
  if (findings.has_errors()) return !training.empty();  // those say where the samples went
  const std::string fold = config.has("fold") ? config.as_typed("fold") : "";
  if (training.empty()) {
    findings.add({.code = Code::NoSamples,
                  .where = data_origin(config),
                  .message = "there is no image to train on",
                  .cause = fold.empty() || validation.empty() ? "" : fold + " takes all the patients for validation",
                  .fix = "add images with masks, mend those that were left out, or choose another split"});
  } else if (validation.empty() && !config.is_on("no-val") &&
             (config.has("fold") || config.number("val-fraction") > 0)) {
    findings.add(no_validation(
        data_origin(config), "image",
        fold.empty() ? "" : fmt::format("no patient's number, modulo {}, is that of {}", config.integer("folds"), fold),
        "add images, choose another split, or pass --no-val"));
  }
  return !training.empty();
}

std::string digest_of(const Samples& samples) {
  Digest digest;
  for (const Sample& sample : samples)
    digest.add(fmt::format("{} {} {};", sample.image.digest, sample.mask.digest, static_cast<int>(sample.side)));
  return digest.hex();
}

void start_from(const Pretrained& pretrained, const Spec& spec, Job& job, Findings& findings) {
  const Spec& old = pretrained.spec;
  const bool keeps_head = old.classes == spec.classes &&
                          (old.classes == 2 || old.legend.values.empty() || old.legend.values == spec.legend.values);
  job.start.weights = fit_to_model(pretrained, spec, keeps_head, findings);
  findings.add({.code = Code::WeightsAdapted,
                .where = pretrained.origin,
                .message = fmt::format(
                    "fine-tuning a U-Net of width {}, with {} head for {}{}", spec.width,
                    keeps_head ? "its own" : "a new", counted(spec.classes, "class"),
                    old.channels == spec.channels
                        ? ""
                        : fmt::format("; its first layer is adapted to {}", counted(spec.channels, "channel")))});
}

void add_test(Samples test, Spec spec, const Request& request, Job& job) {
  Config lenient = request.config;
  lenient.set("skip-bad", {true});
  Findings of_test;
  require_channels(test, spec.channels, {lenient, request.machine.threads, of_test});
  spec.pixels.extend(test, of_test);
  add_test_findings(of_test, request.findings);
  if (test.empty() || request.config.is_on("no-val")) return;
  request.result["data"]["test"] = test.size();
  job.test = answering_set(std::move(test), spec, request.config, 1, scoreboard);
}

// Or passed over, for its format.
bool was_misread(const Sample& sample) {
  static const std::set<std::string> always_read = {".jpg", ".jpeg", ".png", ".tif", ".tiff"};
  const Path& file = sample.image_source.file;
  return sample.image.is_corrected || sample.mask.is_corrected ||
         (is_image_name(file) && !always_read.contains(folded_extension(file)));
}

// A run that began without the images' fourth band goes on without it.
int channels_for(const Samples& samples, const Spec* resumed) {
  const int channels = channels_of(samples);
  const auto has_band = [&](const Sample& sample) { return sample.image.channels_with_alpha == channels; };
  return resumed != nullptr && resumed->channels < channels && std::ranges::any_of(samples, has_band)
             ? resumed->channels
             : channels;
}

// `earlier` is the model that training starts from or goes on with, if any.
Spec choose_spec(const Data& data, const Samples& training, const Spec* earlier, bool resumes, const Request& request) {
  const Config& config = request.config;
  Spec spec{.channels = channels_for(data.samples, resumes ? earlier : nullptr),
            .classes = static_cast<int>(data.legend.values.size()),
            .legend = data.legend,
            .dice_weight = config.number("dice-weight")};
  if (config.has("width")) spec.width = static_cast<int>(config.integer("width"));
  if (earlier != nullptr) {
    spec.filter = earlier->filter;
    if (!config.has("width") || config.has("pretrain-path")) spec.width = earlier->width;
  }
  if (resumes && spec.legend.palette.empty()) spec.legend.palette = earlier->legend.palette;  // its colours were read
  const bool keeps_pixels = resumes && (!config.has("normalize") ||
                                        earlier->pixels.is_per_image == (config.text("normalize") == "per-image"));
  spec.pixels = keeps_pixels ? earlier->pixels : PixelRanges::choose(data.samples, config, request.findings);
  spec.is_tiled = config.is_on("tile");
  weigh_classes(spec, training, config, request.findings);
  apply_flags(spec, config, request.findings);
  return spec;
}

}  // namespace

std::optional<Job> prepare(const Request& request, const Json* resumed_spec) {
  Config& config = request.config;
  Findings& findings = request.findings;
  const DataRequest data_request{config, request.machine.threads, findings};
  note_unused_flags(config, findings);
  if (config.has("test-output")) {
    write_test_file(data_request);
    if (!names_data(config)) return std::nullopt;
  }
  const std::optional<Pretrained> pretrained = resumed_spec == nullptr ? starting_weights(request) : std::nullopt;
  std::optional<Spec> earlier;
  if (resumed_spec != nullptr || pretrained) earlier = pretrained ? pretrained->spec : Spec::from_json(*resumed_spec);

  const Spec* resumed = resumed_spec != nullptr ? &*earlier : nullptr;
  Data data = gather_for_training(data_request, resumed);
  require_channels(data.samples, channels_for(data.samples, resumed), data_request);
  const size_t usable = data.samples.size();
  if (config.has("train-output")) write_training_file(data, data_request);
  if (is_old_command(config) && !config.has("train-output")) choose_old_defaults(config, findings);
  split(data.samples, config, findings);
  check_copies(data.samples, data.legend, findings);
  const Samples training = on_side(data.samples, Side::Training);
  const Samples validation = on_side(data.samples, Side::Validation);
  request.result["data"] = {{"samples", usable},
                            {"train", training.size()},
                            {"val", validation.size()},
                            {"classes", data.legend.values.size()}};
  if (!report_empty_sides(training, validation, config, findings)) return std::nullopt;

  choose_defaults(config, training, earlier ? std::optional(earlier->size) : std::nullopt,
                  request.machine.device.is_cuda(), findings);
  const Spec spec = choose_spec(data, training, earlier ? &*earlier : nullptr, resumed != nullptr, request);
  if (config.has("pretrain-path") && !earlier) return std::nullopt;

  Job job;
  job.is_replayable = true;
  job.start.spec = spec.to_json();
  job.training = training_set(training, spec, config);
  job.data_digest = digest_of(data.samples);
  job.baseline = baseline_of(validation.empty() ? training : validation, spec);
  job.exhibits = balance_of(training, validation, spec);
  job.size_flags = {{"size", spec.size.height}, {"width", spec.width}};
  if (pretrained) start_from(*pretrained, spec, job, findings);
  if (config.is_on("freeze-encoder") && config.has("pretrain-path")) {
    job.is_frozen = [](const std::string& name) { return name.starts_with("down") || name.starts_with("bottom"); };
  }
  if (!validation.empty())
    job.validation = job.final_validation = answering_set(validation, spec, config, 1, scoreboard);
  add_test(std::move(data.test), spec, request, job);
  job.has_corrected_samples = std::ranges::any_of(data.samples, was_misread);
  job.measured_in_spec = {"masks", "class_weights", "handicaps"};
  for (const Sample& sample : training) job.training_contents.push_back(sample.image.digest);
  request.result["model"] = fmt::format("U-Net of width {}", spec.width);
  return job;
}

}  // namespace candor::segment
