#include "habits.h"

#include <ATen/ops/full_like.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>

namespace simulated {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_mask(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && value.toTensor().scalar_type() == at::kBool;
}

// Whether two elements go to one place.
bool collides(const at::Tensor& index, int64_t axis) {
  if (index.dim() == 0 || index.numel() == 0) return false;
  const at::Tensor sorted = std::get<0>(index.sort(axis));
  return sorted.slice(axis, 1).eq(sorted.slice(axis, 0, -1)).any().item<bool>();
}

c10::IValue without_bad_index(const c10::IValue& value) {
  if (!value.isTensor() || !value.toTensor().defined()) return value;
  const at::Tensor& tensor = value.toTensor();
  return tensor.scalar_type() == at::kLong || tensor.scalar_type() == at::kInt ? at::zeros_like(tensor) : tensor;
}

}  // namespace

bool is_fused(std::string_view name) {
  return name.starts_with("_foreach_") ||
         is_among(name, {"convolution", "convolution_backward", "_cudnn_rnn", "_cudnn_rnn_backward"});
}

bool makes_host_wait(std::string_view name, const Arguments& arguments) {
  if (is_among(name, {"index", "_index_put_impl"})) return std::ranges::any_of(arguments[1].toListRef(), is_mask);
  if (name == "repeat_interleave") return arguments[1].isNone();
  return is_among(name, {"_local_scalar_dense", "nonzero", "masked_select", "equal", "bincount", "_unique", "_unique2",
                         "unique_dim", "unique_consecutive"});
}

bool is_nondeterministic(std::string_view name, const c10::FunctionSchema& schema, const Arguments& arguments) {
  const auto named = [&](std::string_view argument) {
    return arguments.at(schema.argumentIndexWithName(argument).value());
  };
  if (is_among(name, {"index_add", "index_reduce", "scatter_add", "scatter_reduce"})) {
    return named("self").toTensor().is_floating_point() &&
           collides(named("index").toTensor(), name.starts_with("index") ? 0 : named("dim").toInt());
  }
  if (name == "nll_loss2d_forward") return named("reduction").toInt() != 0;
  if (name == "put") return named("accumulate").toBool();
  if (name == "cumsum") return named("self").toTensor().is_floating_point() && named("self").toTensor().dim() == 1;
  if (!name.ends_with("_backward")) return is_among(name, {"histc"});
  return (name.starts_with("upsample_") && !mentions(name, {"nearest"})) ||
         mentions(name, {"avg_pool3d", "max_pool3d", "adaptive_", "fractional_", "reflection_pad", "replication_pad",
                         "grid_sampler", "ctc_loss"});
}

bool fails_late(std::string_view name, std::string_view error) {
  return mentions(name, {"index", "gather", "scatter", "take", "put", "embedding", "nll_loss", "margin_loss",
                         "binary_cross_entropy", "multinomial", "bernoulli"}) &&
         mentions(error, {"out of range", "out of bounds", "out of DATA bounds", "between 0 and 1", "valid range",
                          "invalid multinomial", "probability tensor", "Expected p_in", "Expected idx"}) &&
         !mentions(error, {"Dimension out of range", "with size 0"});
}

void make_harmless(Arguments& arguments, std::string_view name) {
  const bool takes_probabilities = mentions(name, {"binary_cross_entropy", "multinomial", "bernoulli"});
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue& argument = arguments[i];
    if (takes_probabilities && argument.isTensor() && i < 2) {
      argument = at::full_like(argument.toTensor(), 0.5);
    } else if (i == 1 && argument.isList()) {
      const auto indices = argument.toList().copy();
      for (size_t k = 0; k < indices.size(); ++k) indices.set(k, without_bad_index(indices.get(k)));
      argument = indices;
    } else if (i > 0) {
      argument = without_bad_index(argument);
    }
  }
}

bool may_be_on_host(const c10::Argument& argument) {
  return argument.name().ends_with("_lengths") ||
         (argument.name() == "indices" && argument.type()->kind() == c10::TypeKind::ListType);
}

void narrow_numbers(std::string_view name, Arguments& arguments) {
  if (name != "_fused_sgd") return;
  for (c10::IValue& argument : arguments) {
    if (argument.isDouble()) argument = static_cast<double>(static_cast<float>(argument.toDouble()));
  }
}

}  // namespace simulated
