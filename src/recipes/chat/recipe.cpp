#include "recipes/chat/recipe.h"

#include <fmt/format.h>

#include "recipes/chat/demo.h"
#include "recipes/chat/graph.h"
#include "recipes/chat/illustrator.h"
#include "recipes/chat/layout.h"
#include "recipes/chat/model.h"
#include "recipes/chat/options.h"
#include "recipes/chat/pair_set.h"
#include "recipes/chat/prepare.h"
#include "recipes/chat/pretrained.h"
#include "recipes/chat/replies.h"

namespace candor::chat {
namespace {

class ChatRecipe final : public Recipe {
 public:
  [[nodiscard]] std::string name() const override { return "chat"; }
  [[nodiscard]] std::string summary() const override { return "sequence-to-sequence LSTMs that reply to a prompt"; }
  [[nodiscard]] std::string example() const override { return "--corpus pairs.tsv"; }
  [[nodiscard]] Metric metric() const override { return {"perplexity", false}; }
  [[nodiscard]] const Illustrator* illustrator() const override { return &pair_illustrator(); }
  [[nodiscard]] const OptionTable& options() const override { return chat::options(); }
  [[nodiscard]] std::optional<Layout> recognise(const Path& data) const override { return recognise_layout(data); }
  [[nodiscard]] PredictStyle predict_style() const override { return {.prompt = "you> "}; }
  [[nodiscard]] std::vector<std::string> file_names() const override { return {kTranscriptFile}; }

  void translate(Config& config, Findings& findings) const override { chat::translate(config, findings); }

  [[nodiscard]] std::unique_ptr<Model> build(const Json& spec) const override {
    return std::make_unique<Seq2Seq>(Spec::from_json(spec));
  }

  [[nodiscard]] std::optional<Job> prepare(const Request& request, const Json* resumed_spec) const override {
    return chat::prepare(request, resumed_spec);
  }

  [[nodiscard]] std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec) const override {
    return chat::prepare_scoring(request, spec);
  }

  [[nodiscard]] std::optional<Trained> import_weights(const Request& request, std::string_view option) const override {
    return chat::import_weights(request, option);
  }

  void lay_out_export(const Json& /*spec*/, nn::NamedTensors& tensors, Json& fields) const override {
    fields["arch"] = "seq2seq";
    add_second_biases(tensors);
  }

  void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph) const override {
    chat::describe_graph(request, trained, graph);
  }

  [[nodiscard]] Predictions predict(const Request& request, const Json& spec, const Model& model,
                                    const nn::StepContext& context,
                                    std::span<const std::string> inputs) const override {
    return chat::predict(request, Spec::from_json(spec), model, context, inputs);
  }

  [[nodiscard]] std::string explain_metrics(const Json& metrics) const override {
    return fmt::format("perplexity {:.4g} per token of the replies, <eos> included (1 is perfect)",
                       metrics.at("perplexity").get<double>());
  }

  [[nodiscard]] Demo write_demo(const Path& folder) const override {
    const DemoFiles files = write_demo_pairs(folder);
    const auto flags = [](const Path& corpus) {
      return std::vector<std::string>{
          "--corpus",     corpus, "--val-fraction", "0.1", "--hidden-size", "64",  "--attention",
          "--batch-size", "16",   "--epochs",       "20",  "--lr",          "0.01"};
    };
    return {.story =
                "Each line holds a question or a wish, such as \"Where is my red key?\", and its reply.\n"
                "In one line an editor has turned the tab between them into spaces.",
            .faulty_flags = flags(files.faulty_pairs),
            .healthy_flags = flags(files.pairs)};
  }
};

}  // namespace

const Recipe& recipe() {
  static const ChatRecipe instance;
  return instance;
}

}  // namespace candor::chat
