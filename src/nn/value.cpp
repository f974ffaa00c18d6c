#include "nn/value.h"

#include "ops/kernels.h"
#include "weights/onnx/graph.h"

namespace candor::nn {
namespace {

// Exporting runs no kernel, so it has no verdicts.
class NoVerdicts final : public ops::VerdictStore {
 public:
  [[nodiscard]] std::optional<ops::Verdict> find(const std::string& /*key*/) const override { return std::nullopt; }
  void keep(const std::string& /*key*/, const ops::Verdict& /*verdict*/) override {}
};

}  // namespace

Value::Value(const onnx::Value& symbol) : symbol_(std::make_shared<onnx::Value>(symbol)) {}

onnx::Value Layer::operator()(const onnx::Value& input) const {
  NoVerdicts verdicts;
  Findings findings;
  ops::Kernels unused(verdicts, findings, false);
  return function_(input, {.kernels = unused}).symbol();
}

Layer primitive(std::string name, std::function<Tensor(const Tensor&, const StepContext&)> run,
                std::function<onnx::Value(const onnx::Value&)> add_nodes) {
  return [name = std::move(name), run = std::move(run), add_nodes = std::move(add_nodes)](
             const Value& input, const StepContext& context) -> Value {
    if (!input.is_symbolic()) return run(input.tensor(), context);
    if (!add_nodes) {
      throw Fault({.code = Code::ExportUnsupported,
                   .message = "the layer '" + name + "' has no ONNX form",
                   .fix = "export to a .safetensors or .pth file"});
    }
    input.symbol().graph->layer = name;
    return add_nodes(input.symbol());
  };
}

Layer sequence(std::vector<Layer> layers) {
  return [layers = std::move(layers)](const Value& input, const StepContext& context) {
    Value map = input;
    for (const Layer& layer : layers) map = layer(map, context);
    return map;
  };
}

Value tap(const std::string& name, Value output, const StepContext& context) {
  if (!output.is_symbolic()) context.tap(name, output.tensor());
  return output;
}

}  // namespace candor::nn
