#pragma once

#include <functional>
#include <optional>

#include "diag/finding.h"
#include "nn/parameters.h"

// A model's tensors as PyTorch names and keeps them.
namespace candor {

struct StateDict {
  nn::NamedTensors tensors;
  bool had_counters = false;  // the batch norms' num_batches_tracked, which are left out
};

// The model among the tensors of a file, without the prefixes of DataParallel and torch.compile.
StateDict state_dict_in(const nn::NamedTensors& file);

// The same, also from under a prefix such as "backbone.", which is known by what follows it: one of the `landmarks`.
// A note says what was taken, if there was a choice or if it is a moving average.
StateDict model_in(const nn::NamedTensors& file, std::initializer_list<std::string_view> landmarks,
                   const Origin& origin, Findings& findings);

// The standard deviation of the inputs that a net was trained on, to a factor of two or so, from its first filters and
// the running variance of the batch norm after them. Nothing if that has never seen any.
std::optional<double> input_spread(const Tensor& filters, const Tensor& variance);

// Halfway, in ratio, between normalised pixels and those from 0 to 255, which spread by about 70.
constexpr double kUnscaledSpread = 8;

// The tensors for `parameters`, but for those that are `skipped`. Reports those that are missing, of another shape or
// not finite, and those left over.
nn::NamedTensors fit_tensors(const nn::NamedTensors& tensors, const nn::Parameters& parameters,
                             const std::function<bool(const std::string& name)>& skipped, const Origin& origin,
                             Findings& findings);

// A strict load_state_dict wants each batch norm's counter, though with a momentum it goes unused.
void add_norm_counters(nn::NamedTensors& tensors);

}  // namespace candor
