#include "recipes/caffe/recipe.h"

#include "diag/render.h"
#include "engine/eval/evaluate.h"
#include "recipes/caffe/drawing.h"
#include "recipes/caffe/model.h"
#include "recipes/caffe/options.h"
#include "recipes/caffe/pretrained.h"
#include "recipes/caffe/snapshots.h"
#include "recipes/caffe/solving.h"

namespace candor::caffe {
namespace {

void lay_out_export(const Json& /*spec*/, nn::NamedTensors& /*tensors*/, Json& fields) { fields["arch"] = "caffe"; }

void export_caffemodel(const Trained& trained, const Path& path) {
  write_weights(path, as_caffemodel(Blueprint(trained.spec).nets, trained.weights));
}

}  // namespace

const Recipe& recipe() {
  static const Recipe row{.name = "caffe",
                          .summary = "the net in a Caffe or video-caffe prototxt",
                          .example = "--solver solver.prototxt",
                          .metric = {"loss", false},
                          .options = options(),
                          .prepare = prepare,
                          .build = build_model,
                          .prepare_scoring = prepare_scoring,
                          .predict = predict,
                          .write_demo = write_demo,
                          .import_weights = import_weights,
                          .recognise = recognise_layout,
                          .sample_drawer = row_drawer,
                          .explain_metrics = [](const Json& metrics) { return printable(metrics_text(metrics)); },
                          .predict_style = {.writes_files = true, .flags_may_name_inputs = true},
                          .legacy = {.translate = translate,
                                     .trains_from_weights = true,
                                     .lay_out_export = lay_out_export,
                                     .export_extension = ".caffemodel",
                                     .write_export = export_caffemodel,
                                     .file_names = {kLogName}}};
  return row;
}

}  // namespace candor::caffe
