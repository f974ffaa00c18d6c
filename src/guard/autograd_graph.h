#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

// Access to autograd's graph, whose types differ between versions of torch. Nothing here needs the GIL.
namespace candor::guard {

// Returns the sequence number of the backward node that this thread is running.
std::optional<uint64_t> running_node();
std::string running_node_name();

struct Graph {
  std::vector<at::Tensor> leaves;  // the tensors that accumulate gradients
  std::vector<const void*> nodes;
};
Graph graph_of(const at::Tensor& root);

struct WeakNode {
  const void* address = nullptr;
  uint64_t sequence = 0;
  std::function<bool()> is_alive;
};
// Returns the tensor's grad_fn, if it has one.
std::optional<WeakNode> node_of(const at::Tensor& tensor);

}  // namespace candor::guard
