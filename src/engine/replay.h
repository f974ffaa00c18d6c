#pragma once

#include "engine/device_graph.h"
#include "engine/recipe.h"

namespace candor {

// Launches a batch's forward and backward passes as one graph, from the third batch in a row that has the same shapes.
// Batches of other shapes are passed as usual.
class ReplayedPasses {
 public:
  // From no gradients. It must launch the same kernels whatever the batch holds, and never wait for the device.
  using Passes = std::function<Losses(const Tensors& batch)>;

  ReplayedPasses(std::unique_ptr<DeviceGraph> graph, const nn::Parameters& parameters, Passes passes);

  // Gives the parameters their gradients. They and the losses last until the next call.
  // Throws Fault: kernel-wrong, if the graph can't be recorded or its first launch differs from the usual passes.
  Losses run(const Tensors& batch);

 private:
  void record_and_compare(const Tensors& batch);
  void launch(const Tensors& batch);
  Tensors take_gradients();

  std::unique_ptr<DeviceGraph> graph_;
  nn::NamedTensors parameters_;
  Tensors statistics_;
  Passes passes_;
  int64_t alike_batches_ = 0;
  bool is_recorded_ = false;
  // What the graph reads and writes.
  Tensors batch_;
  Losses losses_;
  Tensors gradients_;
};

// Why this run's steps can't be replayed, or nothing.
std::string obstacle_to_replay(const Config& config, const Job& job, at::Device device);

}  // namespace candor
