#include "recipes/detect/recipe.h"

#include <fmt/format.h>

#include "engine/state_dict.h"
#include "recipes/detect/graph.h"
#include "recipes/detect/illustrator.h"
#include "recipes/detect/layout.h"
#include "recipes/detect/model.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/options.h"
#include "recipes/detect/prepare.h"
#include "recipes/detect/results.h"
#include "recipes/detect/stages.h"

namespace candor::detect {
namespace {

class DetectRecipe final : public Recipe {
 public:
  [[nodiscard]] std::string name() const override { return "detect"; }
  [[nodiscard]] std::string summary() const override {
    return "an R-FCN that puts a box round each object in an image";
  }
  [[nodiscard]] std::string example() const override {
    return "--voc VOC2007 --pretrain-path hf:timm/resnet50.a1_in1k";
  }
  [[nodiscard]] Metric metric() const override { return {"map"}; }
  [[nodiscard]] const Illustrator* illustrator() const override { return &box_illustrator(); }
  [[nodiscard]] const OptionTable& options() const override { return detect::options(); }
  [[nodiscard]] std::optional<Layout> recognise(const Path& data) const override { return recognise_layout(data); }
  [[nodiscard]] PredictStyle predict_style() const override { return {.writes_files = true}; }
  [[nodiscard]] bool trains_from_weights() const override { return true; }
  [[nodiscard]] std::vector<Stage> stages(const Config& config, const Path& run) const override {
    return config.is_on("alternate") ? alternating_stages(config, run) : std::vector<Stage>();
  }
  void translate(Config& config, Findings& findings) const override { detect::translate(config, findings); }

  [[nodiscard]] std::optional<Job> prepare(const Request& request, const Json* resumed_spec) const override {
    return detect::prepare(request, resumed_spec);
  }

  [[nodiscard]] std::unique_ptr<Model> build(const Json& spec) const override {
    return build_model(Spec::from_json(spec));
  }

  [[nodiscard]] std::optional<Trained> import_weights(const Request& request, std::string_view option) const override {
    return detect::import_weights(request, option);
  }

  [[nodiscard]] std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec) const override {
    return detect::prepare_scoring(request, spec);
  }

  [[nodiscard]] Predictions predict(const Request& request, const Json& spec, const Model& model,
                                    const nn::StepContext& context,
                                    std::span<const std::string> inputs) const override {
    return detect::predict(request, spec, model, context, inputs);
  }

  void lay_out_export(const Json& spec, nn::NamedTensors& tensors, Json& fields) const override {
    fields["arch"] = fmt::format("rfcn-resnet{}", Spec::from_json(spec).depth);
    add_norm_counters(tensors);
  }

  void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph) const override {
    detect::describe_graph(request, trained, graph);
  }

  [[nodiscard]] std::string explain_metrics(const Json& metrics) const override {
    const auto of = [&](const char* name) { return metrics.at(name).get<double>(); };
    return fmt::format(
        "mAP {:.3f} at IoU 0.5, {:.3f} by VOC07's 11 points, {:.3f} by COCO's; {:.1f}% of the objects are proposed",
        of("map"), of("map_voc07"), of("map_coco"), 100 * of("proposal_recall"));
  }

  [[nodiscard]] std::vector<std::string> file_names() const override { return {kProposalFile}; }

  [[nodiscard]] Demo write_demo(const Path& folder) const override { return detect::write_demo(folder); }
};

}  // namespace

const Recipe& recipe() {
  static const DetectRecipe instance;
  return instance;
}

}  // namespace candor::detect
