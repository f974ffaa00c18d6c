#include "recipes/segment/recipe.h"

#include <fmt/format.h>

#include "data/masks/drawing.h"
#include "data/readers/masks/listing.h"
#include "engine/pretrained/state_dict.h"
#include "recipes/segment/flags.h"
#include "tasks/segment/model.h"

namespace candor::segment {
namespace {

void lay_out_export(const Json& /*spec*/, nn::NamedTensors& tensors, Json& fields) {
  fields["arch"] = "unet";
  add_norm_counters(tensors);
}

std::string explain_metrics(const Json& metrics) {
  return fmt::format("Dice {:.3f}  IoU {:.3f}  (means over the images, at their own size)",
                     metrics.at("dice").get<double>(), metrics.at("iou").get<double>());
}

}  // namespace

const Recipe& recipe() {
  static const Recipe row{.name = "segment",
                          .summary = "a U-Net that gives each pixel of an image a class",
                          .example = "--data scans",
                          .metric = {"dice"},
                          .options = options(),
                          .prepare = prepare,
                          .build = [](const Json& spec) { return build_model(Spec::from_json(spec)); },
                          .prepare_scoring = prepare_scoring,
                          .predict = predict,
                          .write_demo = write_demo,
                          .import_weights = import_weights,
                          .recognise = recognise_layout,
                          .sample_drawer = stored_pair_drawer,
                          .explain_metrics = explain_metrics,
                          .predict_style = {.writes_files = true, .flags_may_name_inputs = true},
                          .legacy = {.translate = translate, .lay_out_export = lay_out_export}};
  return row;
}

}  // namespace candor::segment
