#include "recipes/caffe/testing.h"

#include <cmath>

#include "engine/audit.h"
#include "recipes/caffe/model.h"
#include "recipes/caffe/sample_scores.h"
#include "recipes/caffe/stream.h"

namespace candor::caffe {
namespace {

constexpr int64_t kMostValuesListed = 100;

class OutputMeans final : public Evaluator {
 public:
  OutputMeans(const Stream& stream, std::string suffix, const Model& model, nn::StepContext context)
      : stream_(stream),
        net_(*stream.setup().net),
        suffix_(std::move(suffix)),
        context_(std::move(context)),
        losses_(net_.losses()),
        outputs_(net_.outputs()),
        sample_scores_(stream),
        runner_(net_, model.parameters, wanted()) {}

  void add(const Batch& batch) override { take_over(hand_over(batch, false)); }
  [[nodiscard]] bool is_shareable() const override { return true; }

  Json hand_over(const Batch& batch, bool /*is_last*/) override {
    context_.rng = Rng(0).fork(batch.ids.front());
    Tensors results;
    try {
      results = runner_.run(stream_.blobs_of(batch, context_.device), context_);
    } catch (const RowFault& fault) {
      throw Fault(naming_sample(fault.finding(), stream_.origin(batch.ids.front() + fault.row)));
    }
    std::map<std::string, double> means;
    for (size_t i = 0; i < losses_.size(); ++i)
      means["loss" + suffix_] += net_.values[losses_[i]].loss_weight * results[i].sum(at::kDouble).item<double>();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (output_key(net_, outputs_[i]).empty()) continue;
      const std::vector<std::string> names = metric_names(net_, outputs_[i], suffix_);
      Tensor values = results[losses_.size() + i].to(at::kCPU, at::kDouble).flatten();
      if (values.numel() != std::ssize(names)) values = values.mean().expand({std::ssize(names)});
      for (int64_t k = 0; k < values.numel(); ++k) means[names[k]] += values[k].item<double>();
    }
    return {{"first", batch.ids.front()},
            {"samples", batch.ids.size()},
            {"means", means},
            {"each", sample_scores_.judge(std::span(results).last(sample_scores_.wanted().size()), batch.ids.front(),
                                          std::ssize(batch.ids))}};
  }

  void take_over(const Json& handed) override {
    const double weight = handed.at("samples");

    sample_scores_.add(handed.at("first"), handed.at("each"));
    for (const auto& [name, mean] : handed.at("means").items())
      means_[name].add("", weight * mean.get<double>(), weight);
    if (findings_.empty() && !std::isfinite(handed.at("means").value("loss" + suffix_, 0.0)))
      findings_.push_back(non_finite_output(stream_.origin(handed.at("first"))));
  }

  Evaluation finish() override {
    Evaluation evaluation{.findings = findings_};
    for (const auto& [name, mean] : means_) evaluation.metrics[name] = mean.estimate().value;
    add_intervals(evaluation.interval);
    sample_scores_.finish(evaluation);
    return evaluation;
  }

 private:
  // Caffe's layers give one figure for a batch. With one loss, the spread of the samples' own losses is known too.
  void add_intervals(Json& intervals) const {
    if (const auto found = means_.find("loss" + suffix_); found != means_.end()) {
      Estimate loss = found->second.estimate();
      if (const Estimate each = sample_scores_.loss(); losses_.size() == 1 && each.groups > 1 && each.value > 0)
        loss = {loss.value, each.variance * std::pow(loss.value / each.value, 2), each.groups};
      if (loss.groups > 1 && std::isfinite(loss.value + loss.variance)) {
        const auto [low, high] = mean_interval(loss);
        intervals[found->first] = {loss.value >= 0 ? std::max(low, 0.0) : low, high};
      }
    }
    const Feed* feed = stream_.setup().main_feed();
    const int64_t samples = feed != nullptr && feed->has_samples()
                                ? std::min(stream_.size(), std::ssize(feed->survey.rows))
                                : stream_.size();
    for (const size_t output : outputs_) {
      const auto found = means_.find(output_key(net_, output) + suffix_);
      if (found != means_.end() && net_.nodes[net_.values[output].writer].type_name == "Accuracy")
        intervals[found->first] =
            share_interval({.value = found->second.estimate().value, .groups = samples, .trials = samples});
    }
  }

  [[nodiscard]] std::vector<size_t> wanted() const {
    std::vector<size_t> values = losses_;
    values.insert(values.end(), outputs_.begin(), outputs_.end());
    values.insert(values.end(), sample_scores_.wanted().begin(), sample_scores_.wanted().end());
    return values;
  }

  const Stream& stream_;
  const Net& net_;
  std::string suffix_;
  nn::StepContext context_;
  std::vector<size_t> losses_;
  std::vector<size_t> outputs_;
  SampleScores sample_scores_;
  Runner runner_;
  std::map<std::string, GroupedMean> means_;  // over the batches

  std::vector<Finding> findings_;
};

class TestSet final : public ValidationSet {
 public:
  TestSet(const Setup& test, int64_t size, std::string suffix)
      : stream_(test, size, Rng(0)), suffix_(std::move(suffix)) {}

  [[nodiscard]] const Setup& setup() const { return stream_.setup(); }
  [[nodiscard]] int64_t size() const override { return stream_.size(); }
  [[nodiscard]] Origin origin(SampleId id) const override { return stream_.origin(id); }
  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override { return stream_.load(id, rng); }
  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override { return stream_.collate(samples); }
  [[nodiscard]] int64_t batch_size() const override { return stream_.setup().batch_size(); }
  [[nodiscard]] std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                     const nn::StepContext& context) const override {
    return std::make_unique<OutputMeans>(stream_, suffix_, model, context);
  }

 private:
  Stream stream_;
  std::string suffix_;
};

}  // namespace

std::shared_ptr<const ValidationSet> test_set(const Setup& test, const ParameterTable& parameters,
                                              const std::string& suffix) {
  const int64_t batch = test.batch_size();
  const Feed* feed = test.main_feed();
  int64_t size = test.iterations                          ? test.iterations->value * batch
                 : feed != nullptr && feed->has_samples() ? std::ssize(feed->survey.rows)
                                                          : batch;
  if (size % batch != 0 && !takes_batch(test, parameters, size % batch)) size += batch - (size % batch);
  return std::make_shared<TestSet>(test, size, suffix);
}

const Setup& setup_of(const ValidationSet& set) { return dynamic_cast<const TestSet&>(set).setup(); }

std::string metric_suffix(const Project& project, size_t setup) {
  return setup == project.applied ? "" : fmt::format("#{}", setup - project.first_test);
}

std::vector<std::string> metric_names(const Net& net, size_t output, const std::string& suffix) {
  const std::string key = output_key(net, output);
  const int64_t count = count_of(*net.values[output].shape);
  if (count == 1 || count > kMostValuesListed) return {(key.empty() ? "loss" : key) + suffix};
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i) names.push_back(fmt::format("{}[{}]{}", key, i, suffix));
  return names;
}

}  // namespace candor::caffe
