#pragma once

#include "nn/parameters.h"
#include "recipes/caffe/net/net.h"

namespace candor::caffe {

using Blobs = std::map<std::string, Tensor>;

// Runs a complete net on a model's parameters. Both must outlive it. One thread at a time.
//
// A layer whose bottoms arrive in other shapes than were planned is made again for them.
class Runner {
 public:
  // It computes `wanted`, and only what those values need.
  Runner(const Net& net, const nn::Parameters& parameters, std::vector<size_t> wanted);

  // `inputs` has the data layers' tops. The results are in the order of `wanted`.
  Tensors run(const Blobs& inputs, const nn::StepContext& context);

  // What a recurrent layer carries from batch to batch, by its node.
  std::map<size_t, Tensor> states;

 private:
  const Layer& layer_for(size_t index, const Tensors& bottoms);
  Tensors run_node(size_t index, const Tensors& values, const nn::StepContext& context);

  const Net& net_;
  std::map<std::string, const nn::Parameter*> parameters_;
  std::vector<size_t> wanted_;
  std::vector<size_t> last_uses_;
  std::vector<bool> is_needed_;
  std::map<size_t, std::pair<std::vector<Shape>, Layer>> remade_;
};

// For each node, whether one of the `wanted` values depends on it.
std::vector<bool> needed_nodes(const Net& net, const std::vector<size_t>& wanted);

}  // namespace candor::caffe
