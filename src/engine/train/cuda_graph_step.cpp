#include "engine/train/cuda_graph_step.h"

#include <ATen/TensorOperators.h>

#include <algorithm>

#include "engine/failure.h"
#include "engine/options.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// After this warm-up, each kernel has been verified and the libraries have allocated their workspaces.
constexpr int64_t kBatchesBeforeRecording = 2;
constexpr double kReplayTolerance = 1e-3;

Tensors clones_of(const Tensors& tensors) {
  Tensors clones;
  for (const Tensor& tensor : tensors) clones.push_back(tensor.clone());
  return clones;
}

void copy_each(const Tensors& from, const Tensors& to) {
  for (size_t i = 0; i < from.size(); ++i) to[i].copy_(from[i]);
}

Fault graph_fault(std::string message, std::string cause) {
  return Fault({.code = Code::KernelWrong,
                .where = {.flag = "--cuda-graphs"},
                .message = std::move(message),
                .cause = std::move(cause),
                .fix = "leave out --cuda-graphs"});
}

// A non-finite reference is not the graph's fault. It comes from the data or the weights, and the step reports that.
bool strays_from(const Tensor& expected, const Tensor& found) {
  if (!expected.defined() || !found.defined()) return expected.defined() != found.defined();
  const auto size = expected.norm().item<double>();
  return std::isfinite(size) && !((found - expected).norm().item<double>() <= kReplayTolerance * size);
}

}  // namespace

CudaGraphStep::CudaGraphStep(std::unique_ptr<CudaGraph> graph, const nn::Parameters& parameters, Passes passes)
    : graph_(std::move(graph)),
      parameters_(parameters.trainable()),
      statistics_(parameters.statistics()),
      passes_(std::move(passes)) {}

Losses CudaGraphStep::run(const Tensors& batch) {
  const bool is_alike = std::ranges::equal(batch, batch_, {}, &Tensor::sizes, &Tensor::sizes);
  alike_batches_ = is_alike ? alike_batches_ + 1 : 1;
  if (is_recorded_ && is_alike) {
    launch(batch);
  } else if (!is_recorded_ && alike_batches_ > kBatchesBeforeRecording) {
    record_and_compare(batch);
  } else {
    if (!is_recorded_) batch_ = clones_of(batch);
    return passes_(batch);
  }
  for (size_t i = 0; i < parameters_.size(); ++i) parameters_[i].value.mutable_grad() = gradients_[i];
  return losses_;
}

// The graph is captured on the previous batch, so the comparison exposes any value of that batch that was baked in.
void CudaGraphStep::record_and_compare(const Tensors& batch) {
  const Tensors statistics = clones_of(statistics_);
  passes_(batch);
  const Tensors expected = take_gradients();
  copy_each(statistics, statistics_);
  try {
    graph_->record([this] {
      losses_ = passes_(batch_);
      gradients_ = take_gradients();
    });
  } catch (const std::exception& error) {
    throw graph_fault("a step could not be recorded as a graph", finding_for(error).cause);
  }
  launch(batch);
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (strays_from(expected[i], gradients_[i]))
      throw graph_fault("the recorded step gives another gradient for " + parameters_[i].name,
                        "the same batch was passed with and without the graph");
  }
  is_recorded_ = true;
}

void CudaGraphStep::launch(const Tensors& batch) {
  copy_each(batch, batch_);
  graph_->launch();
}

Tensors CudaGraphStep::take_gradients() {
  Tensors gradients;
  for (nn::NamedTensor& parameter : parameters_) gradients.push_back(std::exchange(parameter.value.mutable_grad(), {}));
  return gradients;
}

std::string why_no_cuda_graph(const Config& config, const Job& job, at::Device device) {
  if (!job.is_replayable) return "this recipe's steps have work on the CPU in their midst";
  if (config.value(opt::kAccumulate) > 1) return "an update takes several batches";
  if (ranks::count() > 1) return "the steps are shared among several ranks";
  if (!device.is_cuda()) return "the device is no GPU";
  return make_cuda_graph() ? "" : "this candor was built without CUDA's headers";
}

}  // namespace candor
