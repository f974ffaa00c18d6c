#include "recipes/segment/recipe.h"

#include <fmt/format.h>

#include "engine/state_dict.h"
#include "recipes/segment/demo_images.h"
#include "recipes/segment/graph.h"
#include "recipes/segment/illustrator.h"
#include "recipes/segment/layout.h"
#include "recipes/segment/model.h"
#include "recipes/segment/options.h"
#include "recipes/segment/prepare.h"

namespace candor::segment {
namespace {

class SegmentRecipe final : public Recipe {
 public:
  [[nodiscard]] std::string name() const override { return "segment"; }
  [[nodiscard]] std::string summary() const override { return "a U-Net that gives each pixel of an image a class"; }
  [[nodiscard]] std::string example() const override { return "--data scans"; }
  [[nodiscard]] Metric metric() const override { return {"dice"}; }
  [[nodiscard]] const Illustrator* illustrator() const override { return &mask_illustrator(); }
  [[nodiscard]] const OptionTable& options() const override { return segment::options(); }
  [[nodiscard]] std::optional<Layout> recognise(const Path& data) const override { return recognise_layout(data); }
  [[nodiscard]] PredictStyle predict_style() const override {
    return {.writes_files = true, .flags_may_name_inputs = true};
  }
  void translate(Config& config, Findings& findings) const override { segment::translate(config, findings); }

  [[nodiscard]] std::optional<Job> prepare(const Request& request, const Json* resumed_spec) const override {
    return segment::prepare(request, resumed_spec);
  }

  [[nodiscard]] std::unique_ptr<Model> build(const Json& spec) const override {
    return build_model(Spec::from_json(spec));
  }

  [[nodiscard]] std::optional<Trained> import_weights(const Request& request, std::string_view option) const override {
    return segment::import_weights(request, option);
  }

  [[nodiscard]] std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec) const override {
    return segment::prepare_scoring(request, spec);
  }

  [[nodiscard]] Predictions predict(const Request& request, const Json& spec, const Model& model,
                                    const nn::StepContext& context,
                                    std::span<const std::string> inputs) const override {
    return segment::predict(request, spec, model, context, inputs);
  }

  void lay_out_export(const Json& /*spec*/, nn::NamedTensors& tensors, Json& fields) const override {
    fields["arch"] = "unet";
    add_norm_counters(tensors);
  }

  void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph) const override {
    segment::describe_graph(request, trained, graph);
  }

  [[nodiscard]] std::string explain_metrics(const Json& metrics) const override {
    return fmt::format("Dice {:.3f}  IoU {:.3f}  (means over the images, at their own size)",
                       metrics.at("dice").get<double>(), metrics.at("iou").get<double>());
  }

  [[nodiscard]] Demo write_demo(const Path& folder) const override {
    const DemoFolders folders = write_demo_images(folder);
    const auto flags = [&](const Path& masks) {
      return std::vector<std::string>{"--images", folders.images, "--masks", masks,  "--fold", "0", "--width",
                                      "8",        "--epochs",     "15",      "--lr", "0.005"};
    };
    return {.story =
                "Each speckled scan shows a dark oval to find, and a dark streak to leave out.\n"
                "One of the 50 masks was drawn with a soft brush, so its edge is neither 0 nor 255.",
            .faulty_flags = flags(folders.faulty_masks),
            .healthy_flags = flags(folders.masks)};
  }
};

}  // namespace

const Recipe& recipe() {
  static const SegmentRecipe instance;
  return instance;
}

}  // namespace candor::segment
