#pragma once

#include "nn/parameters.h"
#include "recipes/caffe/net/fusion.h"

namespace candor::caffe {

using Blobs = std::map<std::string, Tensor>;

// Runs a complete net with a model's parameters. Both must outlive it. It is not thread-safe.
//
// If a layer's bottoms arrive with shapes other than the inferred ones, the layer is rebuilt for them.
class Runner {
 public:
  // Only the layers that the `wanted` values depend on will run.
  Runner(const Net& net, const nn::Parameters& parameters, std::vector<size_t> wanted);

  // `inputs` has the data layers' tops. The results are in the order of `wanted`.
  Tensors run(const Blobs& inputs, const nn::StepContext& context);

  // The state that each recurrent layer carries from batch to batch, by node index.
  std::map<size_t, Tensor> states;

 private:
  const Layer& layer_for(size_t index, const Tensors& bottoms);
  [[nodiscard]] Tensors blobs_of(size_t index, const Layer& layer) const;
  Tensors run_node(size_t index, const Tensors& values, const nn::StepContext& context);

  const Net& net_;
  std::map<std::string, const nn::Parameter*> parameters_;
  std::vector<size_t> wanted_;
  std::vector<size_t> last_uses_;
  std::vector<bool> is_needed_;
  std::vector<Fusion> fusions_;
  std::map<size_t, std::pair<std::vector<Shape>, Layer>> remade_;
};

// Returns, for each node, whether any of the `wanted` values depends on it.
std::vector<bool> needed_nodes(const Net& net, const std::vector<size_t>& wanted);

}  // namespace candor::caffe
