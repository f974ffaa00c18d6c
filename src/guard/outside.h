#pragma once

#include "guard/report.h"

// Faults in Python's objects, of which Python hands us the facts.
namespace candor::guard {

struct Checkpoint {
  Words missing;     // keys of the model that the checkpoint lacks
  Words unexpected;  // keys of the checkpoint that the model lacks
  int64_t loaded = 0;
  std::vector<at::Tensor> own;  // all its tensors, if each shares its memory with the one that it is loaded into
};
// Empty if it looks as intended: a new head, or a part of the model.
std::optional<Diagnosis> check_checkpoint(const Checkpoint& checkpoint, const Site& site);
// load_state_dict() has raised an error, which `gist` sums up.
Diagnosis refused_checkpoint(const std::string& gist, const Site& site);

// `forms[i]` describes sample i of a batch that could not be collated, as "3x14x14, scalar".
// `batch` names that batch to Python. Empty if they are all alike.
std::optional<Diagnosis> check_samples(const Words& forms, int64_t batch, const Site& site);

// Blames these places in a batch.
Blame blame_samples(int64_t batch, std::span<const int64_t> positions);

}  // namespace candor::guard
