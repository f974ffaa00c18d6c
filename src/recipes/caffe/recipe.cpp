#include "recipes/caffe/recipe.h"

#include "diag/render.h"
#include "engine/evaluate.h"
#include "recipes/caffe/graph.h"
#include "recipes/caffe/illustrator.h"
#include "recipes/caffe/journal.h"
#include "recipes/caffe/layout.h"
#include "recipes/caffe/model.h"
#include "recipes/caffe/options.h"
#include "recipes/caffe/prepare.h"
#include "recipes/caffe/pretrained.h"
#include "recipes/caffe/snapshots.h"

namespace candor::caffe {
namespace {

class CaffeRecipe final : public Recipe {
 public:
  [[nodiscard]] std::string name() const override { return "caffe"; }
  [[nodiscard]] std::string summary() const override { return "the net in a Caffe or video-caffe prototxt"; }
  [[nodiscard]] std::string example() const override { return "--solver solver.prototxt"; }
  [[nodiscard]] Metric metric() const override { return {"loss", false}; }
  [[nodiscard]] const Illustrator* illustrator() const override { return &blob_illustrator(); }
  [[nodiscard]] const OptionTable& options() const override { return caffe::options(); }
  [[nodiscard]] std::optional<Layout> recognise(const Path& data) const override { return recognise_layout(data); }
  [[nodiscard]] PredictStyle predict_style() const override {
    return {.writes_files = true, .flags_may_name_inputs = true};
  }
  [[nodiscard]] bool trains_from_weights() const override { return true; }
  void translate(Config& config, Findings& findings) const override { caffe::translate(config, findings); }

  [[nodiscard]] std::optional<Job> prepare(const Request& request, const Json* resumed_spec) const override {
    return caffe::prepare(request, resumed_spec);
  }
  [[nodiscard]] std::unique_ptr<Model> build(const Json& spec) const override { return build_model(spec); }
  [[nodiscard]] std::optional<Trained> import_weights(const Request& request, std::string_view option) const override {
    return caffe::import_weights(request, option);
  }
  [[nodiscard]] std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec) const override {
    return caffe::prepare_scoring(request, spec);
  }
  [[nodiscard]] Predictions predict(const Request& request, const Json& spec, const Model& model,
                                    const nn::StepContext& context,
                                    std::span<const std::string> inputs) const override {
    return caffe::predict(request, spec, model, context, inputs);
  }

  void lay_out_export(const Json& /*spec*/, nn::NamedTensors& /*tensors*/, Json& fields) const override {
    fields["arch"] = "caffe";
  }
  void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph) const override {
    caffe::describe_graph(request, trained, graph);
  }
  [[nodiscard]] std::string own_export_extension() const override { return ".caffemodel"; }
  void write_own_export(const Trained& trained, const Path& path) const override {
    write_weights(path, as_caffemodel(Blueprint(trained.spec).nets, trained.weights));
  }

  [[nodiscard]] std::string explain_metrics(const Json& metrics) const override {
    return printable(metrics_text(metrics));
  }
  [[nodiscard]] std::vector<std::string> file_names() const override { return {kLogName}; }

  [[nodiscard]] Demo write_demo(const Path& folder) const override { return caffe::write_demo(folder); }
};

}  // namespace

const Recipe& recipe() {
  static const CaffeRecipe instance;
  return instance;
}

}  // namespace candor::caffe
