#include "guard/autograd_graph.h"

#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <unordered_set>

namespace candor::guard {
namespace {

using torch::autograd::Node;

// Nodes are held by shared_ptr in torch 2.10, and by intrusive_ptr in 2.13.
template <class T>
std::weak_ptr<T> weak_of(const std::shared_ptr<T>& node) {
  return node;
}

template <class T>
c10::weak_intrusive_ptr<T> weak_of(const c10::intrusive_ptr<T>& node) {
  return c10::weak_intrusive_ptr<T>(node);
}

}  // namespace

std::optional<uint64_t> running_node() {
  const auto node = torch::autograd::get_current_node();
  return node ? std::optional(node->sequence_nr()) : std::nullopt;
}

std::string running_node_name() {
  const auto node = torch::autograd::get_current_node();
  return node ? node->name() : "";
}

Graph graph_of(const at::Tensor& root) {
  Graph graph;
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> waiting = {root.grad_fn().get()};
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    graph.nodes.push_back(node);
    if (const auto* leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(node)) {
      graph.leaves.push_back(leaf->variable);
    }
    for (const auto& edge : node->next_edges()) waiting.push_back(edge.function.get());
  }
  return graph;
}

std::optional<WeakNode> node_of(const at::Tensor& tensor) {
  // Tensor::grad_fn() would rebuild the node of a view whose base was changed in place.
  const auto* meta = torch::autograd::impl::get_autograd_meta(tensor);
  if (meta == nullptr || !meta->grad_fn_) return std::nullopt;
  return WeakNode{meta->grad_fn_.get(), meta->grad_fn_->sequence_nr(),
                  [weak = weak_of(meta->grad_fn_)] { return !weak.expired(); }};
}

}  // namespace candor::guard
