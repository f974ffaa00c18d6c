#include "samples.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diag/phrases.h"
#include "formats/digest.h"

namespace table {
namespace {

using namespace candor;

class Scores final : public Evaluator {
 public:
  Scores(const Model& model, const nn::StepContext& context) : model_(model), context_(context) {}

  void add(const Batch& batch) override {
    const Losses losses =
        model_.loss({batch.tensors[0].to(context_.device), batch.tensors[1].to(context_.device)}, context_);
    loss_ += losses.sum.item<double>();
    right_ += losses.tallies.at("accuracy").item<double>();
    count_ += losses.count;
  }

  Evaluation finish() override { return {.metrics = {{"accuracy", right_ / count_}, {"loss", loss_ / count_}}}; }

 private:
  const Model& model_;
  const nn::StepContext& context_;
  double loss_ = 0;
  double right_ = 0;
  int64_t count_ = 0;
};

}  // namespace

Samples::Samples(const std::vector<Row>& rows, const std::vector<std::string>& classes, Findings& findings) {
  for (const Row& row : rows) {
    const auto known = std::ranges::find(classes, row.label.value);
    if (known != classes.end()) {
      rows_.push_back(row);
      labels_.push_back(known - classes.begin());
      continue;
    }
    findings.add_grouped(row.label.value, {.code = Code::LabelUnknown,
                                           .where = row.label.origin.with_sample(row.origin.sample),
                                           .message = fmt::format("the model has no class '{}'", row.label.value),
                                           .fix = fmt::format("use one of {}", quoted_list(classes))});
  }
}

Tensors Samples::load(SampleId id, Rng /*rng*/) const {
  return {at::tensor(rows_[id].values), at::scalar_tensor(labels_[id], at::kLong)};
}

std::unique_ptr<Evaluator> Samples::evaluator(const Model& model, const nn::StepContext& context) const {
  return std::make_unique<Scores>(model, context);
}

Json Samples::baseline() const {
  std::map<int64_t, double> counts;
  double most = 0;
  for (const int64_t label : labels_) most = std::max(most, ++counts[label]);
  return {{"accuracy", most / size()}};
}

std::string Samples::digest() const {
  Digest digest;
  for (const Row& row : rows_) digest.add(fmt::format("{} {}\n", row.values, row.label.value));
  return digest.hex();
}

}  // namespace table
