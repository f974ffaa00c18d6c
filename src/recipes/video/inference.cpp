// Applying a trained model: eval and predict.
#include <fmt/format.h>

#include "diag/phrases.h"
#include "engine/pretrained/foreign_weights.h"
#include "recipes/video/choose_spec.h"
#include "recipes/video/data.h"
#include "recipes/video/flags.h"
#include "recipes/video/pixel_scale.h"
#include "recipes/video/recipe.h"

namespace candor::video {

std::optional<Trained> import_weights(const Request& request) {
  Config& config = request.config;
  const Pretrained weights = read_pretrained(config, opt::kWeights, request.findings);
  const Generation generation = choose_generation(config, weights.generation, request.findings);
  choose_scoring_defaults(config, generation);
  config.forget(opt::kInferenceSubset);  // the stored value was only for the end of training
  const std::optional<Spec> spec = choose_spec(config, generation, &weights, request.findings);
  const int64_t outputs = weights.spec.architecture.outputs;
  if (outputs == 0) {
    throw Fault(
        {.code = Code::WeightsMismatch,
         .where = weights.origin,
         .message = fmt::format("the weights have no head: they lack '{}.weight'", weights.spec.architecture.head()),
         .fix = "fine-tune them first, with `candor train video --pretrain-path`"});
  }
  const Option<int64_t>& count = config.is_explicit(opt::kNFinetuneClasses) ? opt::kNFinetuneClasses : opt::kNClasses;
  require_agreement(config.get(count) == outputs, config, count, "have " + counted(outputs, "class"), weights.origin,
                    request.findings);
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
  Config& config = request.config;
  const classify::Spec spec = Spec::from_json(stored).task();
  const bool is_new_data = config.is_explicit(opt::kVideoPath);
  if (is_new_data) config.forget_data();
  std::optional<ClipSet> data =
      gather_for_scoring(clip_source(config, spec.channels == 2), request.data(), inference_split(config), is_new_data,
                         "name other clips with --video-path, or another subset with --inference-subset");
  if (!data) return std::nullopt;
  return scoring_of(std::move(*data), spec,
                    sliding_windows(spec.clip, config, config.value(opt::kInferenceSubset) + ".json"), request);
}

Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs) {
  const classify::Spec spec = Spec::from_json(stored).task();
  const auto list = [&](const std::string& input) { return clips_at(input, spec.channels == 2); };
  return classify_inputs(inputs, list, spec, sliding_windows(spec.clip, request.config, ""), request, model, context);
}

}  // namespace candor::video
