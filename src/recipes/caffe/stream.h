#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/net/runner.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// A net's data layers as one data set. They wrap around, as in Caffe, so an id is a position in an endless stream.
// Each feed gives its own share of samples to each batch of the main one. Feeds without samples are generated.
class Stream final : public Dataset {
 public:
  Stream(Setup setup, int64_t size, Rng order) : setup_(std::move(setup)), size_(size), order_(order) {}

  [[nodiscard]] int64_t size() const override { return size_; }
  [[nodiscard]] Origin origin(SampleId id) const override;
  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override;
  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override;
  [[nodiscard]] std::optional<exhibit::Card> draw_loaded(const Tensors& sample) const override;

  [[nodiscard]] const Setup& setup() const { return setup_; }
  // Returns the batch's tensors by the names of their tops, on `device`.
  [[nodiscard]] Blobs blobs_of(const Batch& batch, at::Device device) const;

 private:
  [[nodiscard]] int64_t row_at(size_t feed, int64_t place) const;

  Setup setup_;
  int64_t size_;
  Rng order_;
};

}  // namespace candor::caffe
