#include "recipes/video/recipe.h"

#include <fmt/format.h>

#include "data/clips/layout.h"
#include "engine/pretrained/state_dict.h"
#include "recipes/video/data.h"
#include "recipes/video/flags.h"
#include "recipes/video/model.h"

namespace candor::video {
namespace {

void lay_out_export(const Json& spec, nn::NamedTensors& tensors, Json& fields) {
  const Architecture net = Spec::from_json(spec).architecture;
  fields["arch"] = fmt::format("{}-{}", net.family, net.depth);
  add_norm_counters(tensors);
}

std::string explain_metrics(const Json& metrics) {
  const auto figure = [&](const char* name) { return metrics.at(name).get<double>(); };
  return fmt::format(
      "per video  top-1 {:.3f}  top-5 {:.3f}  (the papers' measure)\n"
      "per clip   top-1 {:.3f}  top-5 {:.3f}  (the measure of val.log)",
      figure("accuracy"), figure("accuracy_top5"), figure("clip_accuracy"), figure("clip_accuracy_top5"));
}

}  // namespace

const Recipe& recipe() {
  static const Recipe row{.name = "video",
                          .summary = "3D ResNets that classify clips",
                          .example = "--video-path clips --pretrain-path hf:timm/resnet18.a1_in1k",
                          .metric = {"accuracy"},
                          .options = options(),
                          .prepare = prepare,
                          .build = [](const Json& spec) { return build_model(Spec::from_json(spec)); },
                          .prepare_scoring = prepare_scoring,
                          .predict = predict,
                          .write_demo = write_demo,
                          .import_weights = import_weights,
                          .recognise = recognise_clips,
                          .sample_drawer = clip_drawer,
                          .explain_metrics = explain_metrics,
                          .legacy = {.translate = translate,
                                     .lay_out_export = lay_out_export,
                                     .logs = old_logs,
                                     .file_names = {"opts.json", "train.log", "train_batch.log", "val.log",
                                                    "train.json", "val.json", "test.json"}}};
  return row;
}

}  // namespace candor::video
