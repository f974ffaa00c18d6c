#pragma once

#include "device/cuda_graph.h"
#include "engine/recipe.h"

namespace candor {

// Runs the forward and backward passes as one CUDA graph, which it captures at the third consecutive batch with the
// same shapes. Batches of other shapes run eagerly.
class CudaGraphStep {
 public:
  // Runs both passes, starting with no gradients. It must launch the same kernels for any batch, and never synchronise.
  using Passes = std::function<Losses(const Tensors& batch)>;

  CudaGraphStep(std::unique_ptr<CudaGraph> graph, const nn::Parameters& parameters, Passes passes);

  // Sets the parameters' gradients. They and the losses are valid until the next call. Throws Fault: kernel-wrong, if
  // the graph can't be captured or its first launch differs from the eager passes.
  Losses run(const Tensors& batch);

 private:
  void record_and_compare(const Tensors& batch);
  void launch(const Tensors& batch);
  Tensors take_gradients();

  std::unique_ptr<CudaGraph> graph_;
  nn::NamedTensors parameters_;
  Tensors statistics_;
  Passes passes_;
  int64_t alike_batches_ = 0;
  bool is_recorded_ = false;
  // The graph's static inputs and outputs.
  Tensors batch_;
  Losses losses_;
  Tensors gradients_;
};

// Returns why this run can't use a CUDA graph, or an empty string if it can.
std::string why_no_cuda_graph(const Config& config, const Job& job, at::Device device);

}  // namespace candor
