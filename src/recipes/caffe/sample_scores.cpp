#include "recipes/caffe/sample_scores.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>

#include <cmath>

namespace candor::caffe {
namespace {

// `scores` is [N, classes, places], and `labels` [N, places]. A sample's loss is the mean over its places.
Json judge_classes(const Tensor& scores, const Tensor& labels, std::optional<int64_t> ignored) {
  const Tensor log_chances = scores.log_softmax(1);
  const Tensor answers = scores.argmax(1);
  const auto log_chance = log_chances.accessor<float, 3>();
  const auto answer = answers.accessor<int64_t, 2>();
  const auto label = labels.accessor<float, 2>();
  ConfusionCounts confusion;
  Json judged;
  for (int64_t row = 0; row < scores.size(0); ++row) {
    double sum = 0;
    double counted = 0;
    for (int64_t place = 0; place < scores.size(2); ++place) {
      const bool is_class = label[row][place] >= 0 && label[row][place] < static_cast<float>(scores.size(1));
      if (!is_class) continue;
      const auto truth = static_cast<int64_t>(label[row][place]);
      if (truth == ignored) continue;
      sum -= log_chance[row][truth][place];
      ++counted;
      confusion.add(truth, answer[row][place]);
    }
    judged["losses"].push_back(sum / std::max(counted, 1.0));
    if (scores.size(2) == 1) judged["answers"].push_back(answer[row][0]);
  }
  judged["confusion"] = confusion.cells();
  return judged;
}

}  // namespace

SampleScores::SampleScores(const Stream& stream) : stream_(stream) {
  const std::vector<Node>& nodes = stream.setup().net->nodes;
  auto node = std::ranges::find_if(nodes, [](const Node& each) {
    const std::string& type = each.type_name;
    return type == "SoftmaxWithLoss" || type == "EuclideanLoss" || type == "SigmoidCrossEntropyLoss";
  });
  if (node == nodes.end()) node = std::ranges::find(nodes, "Accuracy", &Node::type_name);
  const Feed* feed = stream.setup().main_feed();
  if (node == nodes.end() || !node->layer || !node->layer->target || feed == nullptr || !feed->has_samples()) return;
  node_ = &*node;
  wanted_ = {node->bottoms[0], node->bottoms[1]};
}

Json SampleScores::judge(std::span<const Tensor> values, SampleId first, int64_t samples) const {
  // A net may fold time or regions into its first axis.
  if (node_ == nullptr || values[0].dim() == 0 || values[0].size(0) != samples) return Json::object();
  // A test that wraps round its data shows each sample once here.
  const int64_t unseen = std::min(samples, std::ssize(stream_.setup().main_feed()->survey.rows) - first);
  if (unseen <= 0) return Json::object();
  const Target& target = *node_->layer->target;
  const Tensor scores = values[0].to(at::kCPU, at::kFloat).reshape({samples, -1}).narrow(0, 0, unseen);
  const Tensor labels = values[1].to(at::kCPU, at::kFloat).reshape({samples, -1}).narrow(0, 0, unseen);
  if (target.kind == Target::Kind::Classes) {
    if (values[0].dim() < 2 || values[0].size(1) != target.classes) return Json::object();
    Json judged = judge_classes(scores.reshape({unseen, target.classes, -1}), labels, target.ignored);
    if (node_->type_name == "Accuracy") judged.erase("losses");
    return judged;
  }
  Tensor terms = target.kind == Target::Kind::Values
                     ? (scores - labels).square() / 2
                     : at::binary_cross_entropy_with_logits(scores, labels, {}, {}, at::Reduction::None);
  if (target.ignored) terms = terms * labels.trunc().ne(*target.ignored);
  const Tensor losses = terms.sum(1, false, at::kDouble);
  return {{"losses", std::span(losses.const_data_ptr<double>(), unseen)}};
}

void SampleScores::add(SampleId first, const Json& judged) {
  if (judged.contains("confusion")) confusion_.add_cells(judged.at("confusion"));
  if (!judged.contains("losses")) return;
  for (SampleId id = first; const Json& loss : judged.at("losses")) {
    loss_.add("", loss.is_number() ? loss.get<double>() : NAN);
    if (Json* entry = hardest_.offer(loss.is_number() ? loss.get<double>() : NAN, stream_.origin(id))) {
      (*entry)["id"] = id;
      if (judged.contains("answers")) (*entry)["answer"] = judged.at("answers").at(id - first).dump();
    }
    ++id;
  }
}

void SampleScores::finish(Evaluation& evaluation) const {
  exhibit::Confusion confusion{.unit = "labels", .cells = confusion_.cells()};
  for (int64_t label = 0; !confusion.cells.empty() && label < node_->layer->target->classes; ++label)
    confusion.names.push_back(std::to_string(label));
  std::map<int64_t, std::pair<int64_t, double>> hits;
  for (const auto& [label, answer, count] : confusion.cells) {
    hits[label].first += count;
    hits[label].second += label == answer ? static_cast<double>(count) : 0;
  }
  for (const auto& [label, own] : hits) {
    evaluation.by_class.push_back(
        {{"name", confusion.names[label]}, {"samples", own.first}, {"accuracy", own.second / own.first}});
  }
  evaluation.exhibits = hardest_.beside({.confusion = std::move(confusion)});
}

}  // namespace candor::caffe
