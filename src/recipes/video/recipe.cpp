#include "recipes/video/recipe.h"

#include <fmt/format.h>

#include "engine/state_dict.h"
#include "recipes/video/demo_clips.h"
#include "recipes/video/graph.h"
#include "recipes/video/illustrator.h"
#include "recipes/video/layout.h"
#include "recipes/video/model.h"
#include "recipes/video/old_logs.h"
#include "recipes/video/options.h"
#include "recipes/video/prepare.h"

namespace candor::video {
namespace {

class VideoRecipe final : public Recipe {
 public:
  [[nodiscard]] std::string name() const override { return "video"; }
  [[nodiscard]] std::string summary() const override { return "3D ResNets that classify clips"; }
  [[nodiscard]] std::string example() const override {
    return "--video-path clips --pretrain-path hf:timm/resnet18.a1_in1k";
  }
  [[nodiscard]] Metric metric() const override { return {"accuracy"}; }
  [[nodiscard]] const Illustrator* illustrator() const override { return &clip_illustrator(); }
  [[nodiscard]] const OptionTable& options() const override { return video::options(); }
  [[nodiscard]] std::optional<Layout> recognise(const Path& data) const override { return recognise_layout(data); }
  void translate(Config& config, Findings& findings) const override { video::translate(config, findings); }

  [[nodiscard]] std::optional<Job> prepare(const Request& request, const Json* resumed_spec) const override {
    return video::prepare(request, resumed_spec);
  }

  [[nodiscard]] std::unique_ptr<Model> build(const Json& spec) const override {
    return build_model(Spec::from_json(spec));
  }

  [[nodiscard]] std::optional<Trained> import_weights(const Request& request, std::string_view option) const override {
    return video::import_weights(request, option);
  }

  [[nodiscard]] std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec) const override {
    return video::prepare_scoring(request, spec);
  }

  [[nodiscard]] Predictions predict(const Request& request, const Json& spec, const Model& model,
                                    const nn::StepContext& context,
                                    std::span<const std::string> inputs) const override {
    return video::predict(request, spec, model, context, inputs);
  }

  void lay_out_export(const Json& spec, nn::NamedTensors& tensors, Json& fields) const override {
    const Architecture net = Spec::from_json(spec).architecture;
    fields["arch"] = fmt::format("{}-{}", net.family, net.depth);
    add_norm_counters(tensors);
  }

  void describe_graph(const Request& /*request*/, const Trained& trained, onnx::Graph& graph) const override {
    video::describe_graph(trained, graph);
  }

  [[nodiscard]] std::string explain_metrics(const Json& metrics) const override {
    const auto figure = [&](const char* name) { return metrics.at(name).get<double>(); };
    return fmt::format(
        "per video  top-1 {:.3f}  top-5 {:.3f}  (the papers' measure)\n"
        "per clip   top-1 {:.3f}  top-5 {:.3f}  (the measure of val.log)",
        figure("accuracy"), figure("accuracy_top5"), figure("clip_accuracy"), figure("clip_accuracy_top5"));
  }

  [[nodiscard]] Files logs(const Config& config) const override { return old_logs(config); }

  [[nodiscard]] std::vector<std::string> file_names() const override {
    return {"opts.json", "train.log", "train_batch.log", "val.log", "train.json", "val.json", "test.json"};
  }

  [[nodiscard]] Demo write_demo(const Path& folder) const override {
    const DemoFiles files = write_demo_clips(folder);
    const auto flags = [&](const Path& annotations) {
      return std::vector<std::string>{"--video-path",
                                      files.clips,
                                      "--annotation-path",
                                      annotations,
                                      "--n-classes",
                                      "4",
                                      "--model-depth",
                                      "10",
                                      "--resnet-widen-factor",
                                      "0.25",
                                      "--sample-size",
                                      "32",
                                      "--sample-duration",
                                      "8",
                                      "--epochs",
                                      "20",
                                      "--lr",
                                      "0.003"};
    };
    return {.story =
                "Each clip shows a disc that rises, falls, grows or shrinks, which no single frame can tell.\n"
                "The list of labels starts with an empty name, as a stray file in a folder of splits leaves it.",
            .faulty_flags = flags(files.faulty_annotations),
            .healthy_flags = flags(files.annotations)};
  }
};

}  // namespace

const Recipe& recipe() {
  static const VideoRecipe instance;
  return instance;
}

}  // namespace candor::video
