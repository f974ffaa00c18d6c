#pragma once

#include <functional>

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

// The tensors for `parameters`, but for those that are `skipped`. Reports those that are missing, of another shape or
// not finite, and those left over.
nn::NamedTensors fit_tensors(const nn::NamedTensors& tensors, const nn::Parameters& parameters,
                             const std::function<bool(const std::string& name)>& skipped, const Origin& origin,
                             Findings& findings);

// A strict load_state_dict wants each batch norm's counter, though with a momentum it goes unused.
void add_norm_counters(nn::NamedTensors& tensors);

}  // namespace candor
