#pragma once

#include "guard/report.h"

// Checks on load_state_dict() and on a batch that cannot be collated. Python supplies the facts.
namespace candor::guard {

struct Checkpoint {
  Strings missing;     // keys of the model that the checkpoint lacks
  Strings unexpected;  // keys of the checkpoint that the model lacks
  int64_t loaded = 0;
  std::vector<at::Tensor> own;  // the loaded tensors, if all of them share memory with the model's
};
// Returns nothing if the mismatch looks intended, as with a new head or a part of the model.
std::optional<Diagnosis> check_checkpoint(const Checkpoint& checkpoint, const CallSite& site);
// Describes an error that load_state_dict() raised.
Diagnosis explain_load_error(const std::string& summary, const CallSite& site);

// `shapes[i]` describes sample i of batch number `batch`, as in "3x14x14, scalar". Returns nothing if all are equal.
std::optional<Diagnosis> check_collation(const Strings& shapes, int64_t batch, const CallSite& site);

// Returns traces that point at these samples of a batch.
SampleTraces trace_positions(int64_t batch, std::span<const int64_t> positions);

}  // namespace candor::guard
