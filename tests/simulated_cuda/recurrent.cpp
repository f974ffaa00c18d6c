// cuDNN's recurrent layers, of which a libtorch without CUDA has only the names and the rule for the gradient.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/_cudnn_rnn.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/library.h>

#include <future>

namespace simulated {
namespace {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using Maybe = const std::optional<Tensor>&;

constexpr int64_t kLstm = 2;  // as cudnnRNNMode_t numbers them
constexpr int64_t kGru = 3;

struct Layers {
  int64_t mode, count;
  bool has_biases, is_batch_first, is_bidirectional, trains;
  double dropout;
  c10::IntArrayRef batch_sizes;  // of packed sequences
};

// The outputs and the last states.
Tensors on_device(const Layers& layers, const Tensor& input, at::TensorList states, at::TensorList weights) {
  const bool is_lstm = layers.mode == kLstm;
  const auto [outputs, hidden, cell, reserve, buffer] =
      at::_cudnn_rnn(input, weights, layers.has_biases ? 4 : 2, {}, states[0], is_lstm ? states[1] : Tensor(),
                     layers.mode, states.back().size(2), 0, layers.count, layers.is_batch_first, layers.dropout,
                     layers.trains, layers.is_bidirectional, layers.batch_sizes, {});
  return {outputs, hidden, cell};
}

// `operands` are the input, the two states and the weights.
Tensors on_host(const Layers& layers, const Tensors& operands) {
  const at::TensorList states = at::TensorList(operands).slice(1, 2);
  const at::TensorList weights = at::TensorList(operands).slice(3);
  const auto run = [&](const auto& layer, const auto& start) {
    return std::apply([](const auto&... results) { return Tensors{results...}; },
                      layers.batch_sizes.empty()
                          ? layer(operands[0], start, weights, layers.has_biases, layers.count, layers.dropout,
                                  layers.trains, layers.is_bidirectional, layers.is_batch_first)
                          : layer(operands[0], at::tensor(layers.batch_sizes), start, weights, layers.has_biases,
                                  layers.count, layers.dropout, layers.trains, layers.is_bidirectional));
  };
  if (layers.mode == kLstm) return run([](const auto&... all) { return at::lstm(all...); }, states);
  return run([](const auto&... all) { return at::gru(all...); }, states[0]);
}

Tensors operands_of(const Tensor& input, const Tensor& hidden, Maybe cell, at::TensorList weights) {
  Tensors operands = {input, hidden, cell && cell->defined() ? *cell : hidden};
  operands.insert(operands.end(), weights.begin(), weights.end());
  for (Tensor& operand : operands) operand = operand.detach();
  return operands;
}

// The reserve is the state of the generator, by which the backward pass drops the same elements.
std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> forward(
    const Tensor& input, at::TensorList weights, int64_t weights_a_layer, Maybe /*buffer*/, const Tensor& hidden,
    Maybe cell, int64_t mode, int64_t /*width*/, int64_t /*projection*/, int64_t count, bool is_batch_first,
    double dropout, bool trains, bool is_bidirectional, c10::IntArrayRef batch_sizes, Maybe /*dropout_state*/) {
  const Layers layers{mode,   count,   weights_a_layer == 4, is_batch_first, is_bidirectional,
                      trains, dropout, batch_sizes};
  const Tensor reserve = at::detail::getDefaultCPUGenerator().get_state();
  const Tensors results = on_host(layers, operands_of(input, hidden, cell, weights));
  const auto nothing = [&] { return at::empty({0}, input.options()); };
  return {results[0], results[1], mode == kLstm ? results[2] : nothing(), reserve, nothing()};
}

std::tuple<Tensor, Tensor, Tensor, Tensors> backward(
    const Tensor& input, at::TensorList weights, int64_t weights_a_layer, const Tensor& /*buffer*/,
    const Tensor& hidden, Maybe cell, const Tensor& /*output*/, Maybe of_outputs, Maybe of_hidden, Maybe of_cell,
    int64_t mode, int64_t /*width*/, int64_t /*projection*/, int64_t count, bool is_batch_first, double dropout,
    bool trains, bool is_bidirectional, c10::IntArrayRef batch_sizes, Maybe /*dropout_state*/, const Tensor& reserve,
    std::array<bool, 4> /*wanted*/) {
  TORCH_CHECK(trains, "cudnn RNN backward can only be called in training mode");
  const Layers layers{mode,   count,   weights_a_layer == 4, is_batch_first, is_bidirectional,
                      trains, dropout, batch_sizes};
  const auto differentiate = [&] {
    Tensors operands = operands_of(input, hidden, cell, weights);
    for (const Tensor& operand : operands) operand.requires_grad_();
    at::Generator generator = at::detail::getDefaultCPUGenerator();
    const Tensor state = generator.get_state();
    generator.set_state(reserve);
    const Tensors results = on_host(layers, operands);
    generator.set_state(state);
    Tensors used;
    Tensors gradients;
    for (size_t i = 0; const auto& gradient : {of_outputs, of_hidden, of_cell}) {
      if (i < results.size() && gradient && gradient->defined()) {
        used.push_back(results[i]);
        gradients.push_back(*gradient);
      }
      ++i;
    }
    return torch::autograd::grad(used, operands, gradients, {}, false, /*allow_unused=*/true);
  };
  // On a thread of its own, autograd is on, and is not in the midst of another pass.
  const Tensors found = std::async(std::launch::async, differentiate).get();
  return {found[0], found[1], found[2], {found.begin() + 3, found.end()}};
}

c10::IntArrayRef sizes_in(const Tensor& batch_sizes) {
  return {batch_sizes.const_data_ptr<int64_t>(), static_cast<size_t>(batch_sizes.numel())};
}

// With the signatures of lstm() and gru().
template <int64_t kMode, class Start>
struct Entries {
  static auto run(const Layers& layers, const Tensor& input, Start start, at::TensorList weights) {
    const Tensors results = on_device(layers, input, start, weights);
    if constexpr (kMode == kLstm) {
      return std::tuple(results[0], results[1], results[2]);
    } else {
      return std::tuple(results[0], results[1]);
    }
  }
  static auto padded(const Tensor& input, Start start, at::TensorList weights, bool has_biases, int64_t count,
                     double dropout, bool trains, bool is_bidirectional, bool is_batch_first) {
    return run({kMode, count, has_biases, is_batch_first, is_bidirectional, trains, dropout}, input, start, weights);
  }
  static auto packed(const Tensor& input, const Tensor& batch_sizes, Start start, at::TensorList weights,
                     bool has_biases, int64_t count, double dropout, bool trains, bool is_bidirectional) {
    return run({kMode, count, has_biases, false, is_bidirectional, trains, dropout, sizes_in(batch_sizes)}, input,
               start, weights);
  }
};

void decline(const c10::OperatorHandle& op, c10::Stack* stack) {
  torch::jit::drop(*stack, op.schema().arguments().size());
  stack->emplace_back(false);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, CPU, library) {
  library.impl("_cudnn_rnn", forward);
  library.impl("_cudnn_rnn_backward", backward);
}

TORCH_LIBRARY_IMPL(aten, AutogradCUDA, library) {
  library.impl("lstm.input", Entries<kLstm, at::TensorList>::padded);
  library.impl("lstm.data", Entries<kLstm, at::TensorList>::packed);
  library.impl("gru.input", Entries<kGru, const Tensor&>::padded);
  library.impl("gru.data", Entries<kGru, const Tensor&>::packed);
}

// As for most inputs, libtorch's own kernel is to compute the CTC loss.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  for (const char* name :
       {"_use_cudnn_ctc_loss", "_use_cudnn_ctc_loss.Tensor", "_use_miopen_ctc_loss", "_use_miopen_ctc_loss.Tensor"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<decline>());
}

}  // namespace simulated
