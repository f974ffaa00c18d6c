#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "nn/step_context.h"

namespace candor::onnx {
struct Value;
}

// A model is written once, as layers on Values. On tensors it runs, and on the values of an ONNX graph it adds nodes.
namespace candor::nn {

// A tensor while a model runs, or an ONNX value while it is exported. Only primitive layers look inside.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  Value(const onnx::Value& symbol);

  [[nodiscard]] bool is_symbolic() const { return symbol_ != nullptr; }
  // The tensor is undefined if the value is symbolic or empty.
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  // The value must be symbolic.
  [[nodiscard]] const onnx::Value& symbol() const { return *symbol_; }

 private:
  Tensor tensor_;
  std::shared_ptr<const onnx::Value> symbol_;
};
using Values = std::vector<Value>;

// A function from one Value to another. Any lambda of that signature converts to it.
class Layer {
 public:
  Layer() = default;
  template <class Function>
    requires(!std::same_as<Function, Layer> && std::invocable<const Function&, const Value&, const StepContext&>)
  Layer(Function function) : function_(std::move(function)) {}

  explicit operator bool() const { return function_ != nullptr; }

  Value operator()(const Value& input, const StepContext& context) const { return function_(input, context); }
  // Runs the layer.
  Tensor operator()(const Tensor& input, const StepContext& context) const {
    return function_(input, context).tensor();
  }
  // Adds the layer's nodes, for inference, to the input's graph. The parameters must have their values.
  onnx::Value operator()(const onnx::Value& input) const;

 private:
  std::function<Value(const Value&, const StepContext&)> function_;
};

// Makes a layer from code on tensors and the same computation as ONNX nodes, which are named after `name`.
// Without `add_nodes`, exporting the layer throws Fault (export-unsupported).
Layer primitive(std::string name, std::function<Tensor(const Tensor&, const StepContext&)> run,
                std::function<onnx::Value(const onnx::Value&)> add_nodes = {});

// Applies the layers in order, like torch.nn.Sequential. With none, it is the identity.
Layer sequence(std::vector<Layer> layers);

// Returns `output`, and shows it to the context's observer, so that findings can name the block that made it.
Value tap(const std::string& name, Value output, const StepContext& context);

}  // namespace candor::nn
