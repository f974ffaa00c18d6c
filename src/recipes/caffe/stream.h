#pragma once

#include "engine/recipe.h"
#include "recipes/caffe/net/runner.h"
#include "recipes/caffe/project.h"

namespace candor::caffe {

// A net's data layers as one data set. Like Caffe's, they wrap round, so an id is a place in an endless stream.
// Each feed gives its own share of samples to each batch of the main one. Feeds without samples are generated.
class Stream final : public Dataset {
 public:
  Stream(Setup setup, int64_t size, Rng order);

  [[nodiscard]] int64_t size() const override { return size_; }
  [[nodiscard]] Origin origin(SampleId id) const override;
  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override;
  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override;

  [[nodiscard]] const Setup& setup() const { return setup_; }
  // By name, on `device`.
  [[nodiscard]] Blobs blobs_of(const Batch& batch, at::Device device) const;

 private:
  [[nodiscard]] int64_t row_at(size_t feed, int64_t place) const;

  Setup setup_;
  int64_t size_;
  Rng order_;
};

}  // namespace candor::caffe
