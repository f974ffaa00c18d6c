#include "recipes/caffe/model.h"

#include <ATen/ops/zeros.h>

#include "engine/pretrained/tensor_file.h"
#include "nn/layers.h"

namespace candor::caffe {
namespace {

Net net_from_spec(const Json& stored, bool is_training, ParameterTable& parameters) {
  NetDefinition definition{.name = stored.at("name"), .is_training = is_training};
  for (const Json& line : stored.at("layers"))
    definition.layers.push_back(
        std::make_shared<ProtoField>(parse_prototxt(TextFile("", line.get<std::string>(), kUtf8))));
  Findings findings;
  for (const LayerText& layer : definition.layers)
    apply_schema(*layer, "layer", [](const std::string&) { return true; }, findings);
  Net net = build_net(definition, stored.at("inputs").get<std::map<std::string, Shape>>(), parameters, findings);
  if (net.is_complete && !findings.has_errors()) return net;
  throw Fault({.code = Code::WeightsMismatch,
               .message = "the net that is stored with the weights can't be built",
               .cause = findings.all().empty() ? "" : findings.all().front().message,
               .fix = "pass its prototxt as --model"});
}

std::vector<size_t> losses_and_outputs(const Net& net) {
  std::vector<size_t> wanted = net.losses();
  std::ranges::copy(net.outputs(), std::back_inserter(wanted));
  return wanted;
}

class CaffeNets final : public Model {
 public:
  explicit CaffeNets(const Json& spec) : blueprint_(spec), net_(blueprint_.nets.front()) {
    for (const NetParameter& parameter : blueprint_.parameters.all) {
      const BlobSpec& blob = parameter.blob;
      parameters.declare({parameter.name, blob.shape, blob.is_statistic,
                          [blob](Rng rng) { return blob.filler.fill(blob.shape, rng); }});
    }
    for (size_t index = 0; net_.definition.is_training && index < net_.nodes.size(); ++index) {
      const Node& node = net_.nodes[index];
      if (node.layer && node.layer->state_size > 0)
        states_[index] = &nn::constant(parameters, node.key + ".state", node.layer->state_size, 0, true);
    }
    if (!blueprint_.mean_shape.empty()) nn::constant(parameters, kMeanName, count_of(blueprint_.mean_shape), 0, true);
    runner_.emplace(net_, parameters, losses_and_outputs(net_));
  }

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    Blobs blobs;
    for (size_t i = 0; i < blueprint_.inputs.size(); ++i) blobs[blueprint_.inputs[i]] = inputs[i];
    for (const auto& [node, state] : states_) runner_->states[node] = state->value;
    Tensors results = runner_->run(blobs, context);
    for (const auto& [node, state] : states_) {
      if (runner_->states[node].numel() == state->value.numel()) state->value.copy_(runner_->states[node]);
    }
    return results;
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    const Tensors results = forward(batch, context);
    const std::vector<size_t> wanted = losses_and_outputs(net_);
    const size_t loss_count = net_.losses().size();
    Losses losses{.sum = at::zeros({}, at::dtype(at::kFloat).device(context.device)), .count = 1};
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Tensor result = results[i].to(at::kFloat);
      if (i < loss_count) losses.sum = losses.sum.add(result.sum(), net_.values[wanted[i]].loss_weight);
      // A net with no loss only has a dry run, for which any gradient will do.
      if (loss_count == 0) losses.sum = losses.sum + result.mean();
      const std::string key = i < loss_count || result.numel() != 1 ? "" : output_key(net_, wanted[i]);
      if (!key.empty()) losses.metrics[key] = result.sum();
    }
    return losses;
  }

  void export_graph(const Request& request, onnx::Graph& graph) const override {
    export_net(blueprint_, parameters.values(), request, graph);
  }

 private:
  Blueprint blueprint_;
  const Net& net_;
  std::map<size_t, const nn::Parameter*> states_;
  mutable std::optional<Runner> runner_;
};

const Feed* first_applied_feed(const Project& project) {
  const std::vector<Feed>& feeds = project.setups[project.applied].feeds;
  return feeds.empty() ? nullptr : &feeds.front();
}

}  // namespace

Blueprint::Blueprint(const Json& spec)
    : applied(spec.at("applied")),
      raw_shape(spec.at("raw_shape").get<Shape>()),
      mean_shape(spec.at("mean_shape").get<Shape>()) {
  const Json& stored = spec.at("nets");
  for (const Json& net : stored) nets.push_back(net_from_spec(net, net.at("phase") == "TRAIN", parameters));
  inputs = stored.at(0).at("order").get<std::vector<std::string>>();
  if (!nets.at(applied).definition.is_training) return;
  nets.push_back(net_from_spec(stored.at(applied), false, parameters));
  applied = nets.size() - 1;
}

Json spec_of(const Project& project) {
  Json nets = Json::array();
  for (const Setup& setup : project.setups) {
    const NetDefinition& definition = setup.net->definition;
    std::vector<std::string> order;
    for (const Feed& feed : setup.feeds) order.insert(order.end(), feed.tops.begin(), feed.tops.end());
    std::vector<std::string> layers;
    layers.reserve(definition.layers.size());
    for (const LayerText& layer : definition.layers) layers.push_back(prototxt_line(*layer));
    nets.push_back({{"name", definition.name},
                    {"phase", definition.is_training ? "TRAIN" : "TEST"},
                    {"order", order},
                    {"inputs", setup.input_shapes(setup.batch_size())},
                    {"layers", layers}});
  }
  const Feed* feed = first_applied_feed(project);
  return {{"nets", nets},
          {"applied", project.applied},
          {"raw_shape", feed != nullptr ? feed->raw_shape : Shape()},
          {"mean_shape", feed != nullptr && feed->transform.mean ? feed->transform.mean->shape : Shape()}};
}

nn::NamedTensors constants_of(const Project& project) {
  const Feed* feed = first_applied_feed(project);
  if (feed == nullptr || !feed->transform.mean) return {};
  return {{kMeanName, tensor_from(*feed->transform.mean).flatten()}};
}

std::unique_ptr<Model> build_model(const Json& spec) { return std::make_unique<CaffeNets>(spec); }

std::string output_key(const Net& net, size_t value) {
  const std::string& name = net.values[value].name;
  if (name == "loss" && net.losses() == std::vector{value} && net.values[value].loss_weight == 1) return "";
  const bool is_taken =
      name == "loss" || name == "step" || name == "epoch" || name == "lr" || name == "samples" || name == "metrics";
  return is_taken ? name + " output" : name;
}

}  // namespace candor::caffe
