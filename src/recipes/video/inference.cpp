// Applying a trained model: eval and predict.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diag/phrases.h"
#include "diag/render.h"
#include "engine/carry_on.h"
#include "engine/foreign_weights.h"
#include "engine/prediction.h"
#include "formats/text_file.h"
#include "formats/unicode.h"
#include "recipes/video/choose_spec.h"
#include "recipes/video/data.h"
#include "recipes/video/fine_tuning.h"
#include "recipes/video/prepare.h"
#include "recipes/video/scoring_set.h"

namespace candor::video {
namespace {

Finding unknown_class(const Sourced<std::string>& name, const Clip& clip, const Spec& spec) {
  const auto similar = closest(name.value, spec.classes);
  return {.code = Code::LabelUnknown,
          .where = name.origin.with_sample(clip.name),
          .message = fmt::format("the model has no class '{}'", name.value),
          .cause = fmt::format("it was trained on {}", quoted_list(spec.classes)),
          .fix = similar ? fmt::format("did you mean '{}'?", *similar) : "remove that class from the data"};
}

// Labels go by name, so that data with fewer classes, or with another order of them, is scored rightly.
void relabel_by_name(Data& data, const Spec& spec, const Request& request) {
  std::vector<int64_t> labels;
  for (const Sourced<std::string>& name : data.classes) {
    auto found = std::ranges::find(spec.classes, name.value);
    if (found == spec.classes.end()) found = std::ranges::find(spec.classes, folded(name.value), folded);
    labels.push_back(found - spec.classes.begin());
  }
  Clips known;
  for (Clip& clip : data.clips) {
    if (clip.label != kNoLabel && labels[clip.label] == std::ssize(spec.classes)) {
      const Sourced<std::string>& name = data.classes[clip.label];
      request.findings.add_grouped(name.value,
                                   skippable(unknown_class(name, clip, spec), request.config.is_on("skip-bad")));
      continue;
    }
    if (clip.label != kNoLabel) clip.label = labels[clip.label];
    known.push_back(std::move(clip));
  }
  data.clips = std::move(known);
}

// Weights from elsewhere know no names, so a list gives them in its order.
void name_classes(std::span<const Sourced<std::string>> names, const Origin& list, Spec& spec, Findings& findings) {
  spec.classes.clear();
  for (const Sourced<std::string>& name : names) spec.classes.push_back(name.value);
  if (std::ssize(names) == spec.architecture.outputs) return;
  const bool has_spare_outputs = std::ssize(names) < spec.architecture.outputs;
  findings.add(
      {.code = Code::ClassCountMismatch,
       .where = list,
       .message = fmt::format("the weights have {}, and the list has {}", counted(spec.architecture.outputs, "output"),
                              counted(std::ssize(names), "class")),
       .cause = "the weights carry no names, so labels can only go by position",
       .fix = "give the list of classes that they were trained on, in its order",
       .severity = has_spare_outputs ? Severity::Warning : Severity::Error});
}

// A list may rename the model's classes, but a name that the model knows must stay with its output.
void require_same_order(std::span<const Sourced<std::string>> names, const Spec& spec, const Request& request) {
  for (size_t place = 0; place < names.size(); ++place) {
    const std::string name = folded(names[place].value);
    const auto own = std::ranges::find(spec.classes, name, folded);
    if (own == spec.classes.end() || (place < spec.classes.size() && folded(spec.classes[place]) == name)) continue;
    throw Fault({.code = Code::FlagConflict,
                 .where = names[place].origin,
                 .message = fmt::format("'{}' is class {} in this list, and class {} of the model", names[place].value,
                                        place + 1, own - spec.classes.begin() + 1),
                 .cause = fmt::format("it was trained on {}, in that order", quoted_list(spec.classes)),
                 .fix = "leave out --classes: the model knows its names",
                 .related = {{{.file = request.config.text("weights")}, "holds the weights"}}});
  }
}

std::string top_text(const Json& top) {
  std::vector<std::string> parts;
  for (const Json& entry : top) {
    parts.push_back(
        fmt::format("{} {:.3f}", printable(entry.at("label").get<std::string>()), entry.at("score").get<double>()));
  }
  return fmt::format("{}", fmt::join(parts, "\t"));
}

std::string prediction_text(const Json& prediction) {
  const std::string input = printable(prediction.at("input").get<std::string>());
  const auto lines = [](const std::string& lead, const Json& top, const Json& holder) {
    std::string text = fmt::format("{}\t{}\n", lead, top_text(top));
    if (!holder.contains("features")) return text;
    return text + fmt::format("{}\tfeatures\t{:.6g}\n", lead,
                              fmt::join(holder.at("features").get<std::vector<double>>(), " "));
  };
  std::string text = lines(input, prediction.at("top"), prediction);
  for (const Json& window : prediction.value("windows", Json::array())) {
    text += lines(fmt::format("{} {}", input, json_text(window.at("segment"))), window.at("result"), window);
  }
  return text;
}

}  // namespace

std::optional<Trained> import_weights(const Request& request, std::string_view option) {
  Config& config = request.config;
  const Pretrained weights = read_pretrained(config, option, request.findings);
  const Generation generation = choose_generation(config, weights.generation, request.findings);
  choose_scoring_defaults(config, generation);
  config.forget({"inference-subset"});  // a run's own was for its end alone
  const std::optional<Spec> spec = choose_spec(config, generation, &weights, request.findings);
  const int64_t outputs = weights.spec.architecture.outputs;
  if (outputs == 0) {
    throw Fault(
        {.code = Code::WeightsMismatch,
         .where = weights.origin,
         .message = fmt::format("the weights have no head: they lack '{}.weight'", weights.spec.architecture.head()),
         .fix = "fine-tune them first, with `candor train video --pretrain-path`"});
  }
  const char* count = config.typed("n-finetune-classes") ? "n-finetune-classes" : "n-classes";
  require_agreement(config.typed(count) && config.integer(count) == outputs, config, count,
                    "have " + counted(outputs, "class"), weights.origin, request.findings);
  if (!spec) return std::nullopt;
  Trained trained{spec->to_json(), fit_to_model(weights, *spec, true, request.findings), weights.epochs_done};
  if (!weights.is_described) {
    request.findings.add(
        {.code = Code::WeightsAdapted,
         .where = weights.origin,
         .message =
             fmt::format("read as a {}{} for {}; pixels are {}; clips are {} frames of {} pixels",
                         model_name(spec->architecture), weights.is_2d ? " inflated from 2-D" : "",
                         counted(outputs, "class"), pixels_text(spec->pixels), spec->clip.frames, spec->clip.size),
         .fix = "the file does not tell the size of its clips: --sample-duration and --sample-size set it"});
  }
  return request.findings.has_errors() ? std::nullopt : std::optional(std::move(trained));
}

std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored) {
  Spec spec = Spec::from_json(stored);
  std::optional<Data> data = gather_scoring_data(request, spec.architecture.channels == 2);
  if (!data) return std::nullopt;
  if (spec.classes.empty()) {
    name_classes(data->classes, {.file = data->classes.empty() ? "" : data->classes.front().origin.file}, spec,
                 request.findings);
  } else {
    relabel_by_name(*data, spec, request);
  }
  if (request.findings.has_errors()) return std::nullopt;
  const std::string subset = request.config.text("inference-subset");
  request.result["data"][subset] = data->clips.size();
  Scoring scoring{sliding_windows(data->clips, spec, request.config, subset + ".json"), baseline_of(data->clips)};
  for (const Clip& clip : data->clips) {
    if (subset != "train") scoring.contents.push_back({clip.content(), clip.file_origin()});
  }
  return scoring;
}

Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  Spec spec = Spec::from_json(stored);
  if (const auto list = request.config.path("classes")) {
    const std::vector<Sourced<std::string>> names = TextFile::read(list->value).lines();
    require_same_order(names, spec, request);
    name_classes(names, {.file = list->value.string()}, spec, request.findings);
    if (request.findings.has_errors()) return {};
  }
  std::vector<ListedClip> listed;
  for (const std::string& input : inputs) {
    if (auto clips = carry_on(request.findings, [&] { return clips_at(input, spec.architecture.channels == 2); }))
      std::ranges::move(*clips, std::back_inserter(listed));
  }
  // One bad input does not cost the others their answers.
  Clips clips =
      audit_clips(std::move(listed), ".", request.machine, request.config.is_on("skip-bad"), request.findings);
  return predict_each(*sliding_windows(std::move(clips), spec, request.config, ""), request, model, context,
                      prediction_text);
}

}  // namespace candor::video
