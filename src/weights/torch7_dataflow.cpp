#include "weights/torch7_dataflow.h"

#include <map>
#include <utility>

#include "weights/torch7_modules.h"

namespace candor::weights::torch7 {
namespace {

using Sources = std::vector<size_t>;  // several stand for a table of tensors

class Tracer {
 public:
  Dataflow trace(const Value& net) {
    flow_.output = only(through(net, {Dataflow::kInput}));
    return std::move(flow_);
  }

 private:
  static size_t only(const Sources& sources) {
    if (sources.size() != 1) throw OtherNet("it passes a table of tensors where one tensor belongs");
    return sources.front();
  }

  // Also ends a net that contains itself.
  void count_one() {
    constexpr int kMostVisits = 1000;
    if (++visits_ > kMostVisits) throw OtherNet("it has too many modules");
  }

  Sources through(const Value& module, Sources sources) {
    count_one();
    if (is_a(module, "gModule")) return through_graph(module, only(sources));
    if (is_a(module, "Sequential")) {
      for (const Value* child : children_of(module)) sources = through(*child, std::move(sources));
      return sources;
    }
    if (has_no_effect(module)) return sources;
    flow_.steps.push_back({&module, std::move(sources)});
    return {flow_.steps.size() - 1};
  }

  // A node's `data` is its identity, and `mapindex` lists the data of its inputs. `forwardnodes` is in running order.
  Sources through_graph(const Value& graph, size_t source) {
    std::map<const Value*, Sources> results;
    const auto result_of = [&](const Value& data) {
      const auto found = results.find(&data);
      if (found == results.end()) throw OtherNet("its graph uses a node that is never run");
      return found->second;
    };
    const Value& first = graph["innode"]["data"];
    for (const Value* node : graph["forwardnodes"].list()) {
      count_one();
      const Value& data = (*node)["data"];
      if (!data["selectindex"].is_nil()) throw OtherNet("its graph splits a table of tensors");
      Sources sources = &data == &first ? Sources{source} : Sources{};
      for (const Value* input : data["mapindex"].list()) {
        count_one();
        sources.push_back(only(result_of(*input)));
      }
      const Value& module = data["module"];
      results[&data] = module.is_nil() ? sources : through(module, sources);
    }
    return result_of(graph["outnode"]["data"]);
  }

  Dataflow flow_;
  int visits_ = 0;
};

}  // namespace

Dataflow dataflow_of(const Value& net) { return Tracer().trace(net); }

}  // namespace candor::weights::torch7
