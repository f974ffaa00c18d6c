#pragma once

#include <map>
#include <string>

#include "diag/finding.h"
#include "formats/json.h"
#include "nn/parameters.h"
#include "nn/step_context.h"

namespace candor {

struct Request;
namespace onnx {
class Graph;
}

// A batch's loss and metrics. They are sums, not means, so that batches of any size can be added.
struct Losses {
  Tensor sum;
  int64_t count = 0;                      // what the sums are divided by
  std::map<std::string, Tensor> metrics;  // further sums for the log, such as "accuracy"
  nn::UsedRows used_rows;                 // the embedding rows that have a gradient, so that others are skipped
};

// Thrown by a model that finds one row of its batch at fault. The caller, which knows the batch, names the sample.
struct RowFault : Fault {
  RowFault(Finding finding, int64_t at_row) : Fault(std::move(finding)), row(at_row) {}
  int64_t row;
};

// A task's backbone, head and loss. It has no training loop, reads no files and does not choose its device.
class Model {
 public:
  virtual ~Model() = default;

  // `inputs` are on the context's device.
  [[nodiscard]] virtual Tensors forward(const Tensors& inputs, const nn::StepContext& context) const = 0;
  [[nodiscard]] virtual Losses loss(const Tensors& batch, const nn::StepContext& context) const = 0;
  // Adds the model's inputs, nodes and outputs to an ONNX graph. The parameters have their values, on the CPU.
  // A model that adds no outputs can't be exported to ONNX.
  virtual void export_graph(const Request& /*request*/, onnx::Graph& /*graph*/) const {}

  nn::Parameters parameters;
};

// A trained model: all that is needed to run it, without its training data.
struct Trained {
  Json spec;  // what the recipe builds the model from
  nn::NamedTensors weights;
  int64_t epochs = 0;  // the number of epochs that the weights were trained for
};

}  // namespace candor
