#pragma once

#include <functional>
#include <optional>

#include "diag/finding.h"
#include "nn/parameters.h"

// A model's tensors, under the names of PyTorch's state_dict.
namespace candor {

struct StateDict {
  nn::NamedTensors tensors;
  bool had_counters = false;  // whether the batch norms had num_batches_tracked, which is dropped
};

// Extracts the model's state_dict from a file's tensors, and strips the prefixes of DataParallel and torch.compile.
StateDict state_dict_in(const nn::NamedTensors& file);

// Like state_dict_in(), but also strips a prefix such as "backbone.", which it finds by looking for one of `landmarks`
// after it. Adds a note that says which tensors were taken, if there was a choice or if they are an EMA copy.
StateDict model_in(const nn::NamedTensors& file, std::initializer_list<std::string_view> landmarks,
                   const Origin& origin, Findings& findings);

// Estimates the standard deviation of the inputs that a net was trained on, to within a factor of about two. It uses
// the first convolution's filters and the next batch norm's running variance. Returns nullopt if that is untrained.
std::optional<double> input_spread(const Tensor& filters, const Tensor& variance);

// The threshold between normalised pixels (deviation 1) and pixels from 0 to 255 (about 70): their geometric mean.
constexpr double kUnscaledSpread = 8;

// Returns the tensors that match `parameters`, leaving out the `skipped` ones. Reports tensors that are missing,
// unexpected, of the wrong shape or not finite.
nn::NamedTensors fit_tensors(const nn::NamedTensors& tensors, const nn::Parameters& parameters,
                             const std::function<bool(const std::string& name)>& skipped, const Origin& origin,
                             Findings& findings);

// Adds num_batches_tracked to each batch norm. A strict load_state_dict needs it, though with a momentum it is unused.
void add_norm_counters(nn::NamedTensors& tensors);

}  // namespace candor
