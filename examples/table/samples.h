#pragma once

#include "engine/recipe.h"
#include "rows.h"

namespace table {

// Serves for training too.
class Samples final : public candor::ValidationSet {
 public:
  // A row of none of the `classes` gets a finding, and is left out.
  Samples(const std::vector<Row>& rows, const std::vector<std::string>& classes, candor::Findings& findings);

  [[nodiscard]] int64_t size() const override { return std::ssize(rows_); }
  [[nodiscard]] candor::Origin origin(candor::SampleId id) const override { return rows_[id].origin; }
  [[nodiscard]] candor::Tensors load(candor::SampleId id, candor::Rng rng) const override;
  [[nodiscard]] int64_t batch_size() const override { return 256; }
  [[nodiscard]] std::unique_ptr<candor::Evaluator> evaluator(const candor::Model& model,
                                                             const candor::nn::StepContext& context) const override;

  // The accuracy of always naming the commonest class.
  [[nodiscard]] candor::Json baseline() const;
  // A resume compares it, to notice that the data has changed.
  [[nodiscard]] std::string digest() const;

 private:
  std::vector<Row> rows_;
  std::vector<int64_t> labels_;
};

}  // namespace table
